"""People type into the journal: between calls, during a run, and in any spreadsheet."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor

from skdoe import ActiveLearner, Categorical, RandomSampler

SPACE = {"heat": (0, 2000), "solvent": Categorical(["NA", "None", "007", "EtOH "])}
CLEAN = """run,heat,solvent,y,status,error,batch
0,0.125,NA,1.5,done,,0
1,1234.5,None,-2.25,pending,,0
2,20.0,007,,failed,boiled over,0
3,500.25,EtOH ,,pending,,1
"""


def opened(path, space=SPACE, **options):
    options = {"budget": 6, "n_initial": 4, "random_state": 0} | options
    learner = ActiveLearner(
        DummyRegressor(), "random", space=space, initial=RandomSampler(), **options
    )
    return learner.open_journal(path)


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def edit(path, run, **cells):
    frame = read(path)
    for column, cell in cells.items():
        frame.loc[frame.run == str(run), column] = cell
    frame.to_csv(path, index=False)


def delete(path, run):
    read(path).query(f"run != '{run}'").to_csv(path, index=False)


def german(text):
    return text.replace(",", ";").replace(".", ",")


def by_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


FORMS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": german,
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "thousands": lambda text: german(text).replace("1234,5", "1.234,5"),
    "spaced thousands": lambda text: german(text).replace("1234,5", "1\xa0234,5"),
    "mark and line ends": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old line ends": lambda text: text.replace("\n", "\r").rstrip(),
    "capitals": lambda text: text.upper().replace("BOILED OVER", "boiled over"),
    "spaces": lambda text: text.replace(",", " , "),
    "trimmed": lambda text: text.replace("EtOH ", "EtOH").replace("007", "7"),
    "minus sign": lambda text: text.replace("-2.25", "−2.25"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,,,,\n  \n"),
    "title": lambda text: '"Best" trial; run 2, by day\n\n' + text,
    "separator line": lambda text: "sep=;\n" + german(text),
    "units": lambda text: text.replace("batch\n", "batch\n,°C,,%,,,\n"),
    "summary": lambda text: text + "mean,438.7,,-0.375,,,\n,,,=AVERAGE(D2:D5),,,\n7,,,,,,\n",
    "sorted": lambda text: "\n".join(sorted(text.splitlines(), reverse=True)),
    "columns reversed": by_line(lambda line: ",".join(line.split(",")[::-1])),
    "quoted": by_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "float numbers": lambda text: re.sub(r"(?m)^(\d),", r"\1.0,", text),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file_before_and_after_a_write(tmp_path, form):
    clean, other = tmp_path / "clean.csv", tmp_path / "other.csv"
    clean.write_text(CLEAN)
    other.write_bytes(FORMS[form](CLEAN).encode())
    runs = opened(other).runs_
    assert runs.heat.tolist() == [0.125, 1234.5, 20, 500.25]
    assert runs.solvent.tolist() == ["NA", "None", "007", "EtOH "]
    assert runs.status.tolist() == ["done", "done", "failed", "pending"]
    np.testing.assert_array_equal(runs.y, [1.5, -2.25, np.nan, np.nan])
    for file in (clean, other):
        opened(file).run(lambda heat, solvent: 1.234)
    assert_frame_equal(opened(other).runs_, opened(clean).runs_, check_exact=True)


def test_file_keeps_its_title_notes_separator_and_decimal_mark(path):
    lines = ["Trial 3, Monday", "", "who;run;heat;solvent;y;status", 'x;0;0,5;NA;1,50;"done"']
    lines += ["=A4;1;2,5;7;;pending", "new stirrer from here on"]
    path.write_bytes("\r\n".join(lines).encode())
    opened(path).tell({"heat": 2.5, "solvent": "007"}, 0.75).ask(1)
    after = path.read_bytes().decode().split("\r\n")
    assert after[:2] == lines[:2]
    assert after[2].startswith(lines[2])
    assert [line.rstrip(";") for line in after[3:6]] == [
        "x;0;0,5;NA;1,50;done",
        "=A4;1;2,5;7;0,75;done",
        "new stirrer from here on",
    ]
    assert re.match(r";2;\d+,\d+;", after[6])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-2.25", "<LOD", r"Cell D3 .*run 1, column 'y'.* holds '<LOD'"),
        ("-2.25", "#DIV/0!", "D3"),
        ("-2.25", "n/a", "D3"),
        ("-2.25", "45%", "D3"),
        ("-2.25", "1.234.567", "D3"),
        ("-2.25", '"1,234"', "D3 .* two readings"),
        ("-2.25", "2,25", "Row 3 .* more cells|E3"),
        ("1.5,done", ",done", "D2 .* is empty"),
        ("1.5,done", "nan,done", "D2"),
        ("1.5,done", "1.5,failed", "D2 .* status is failed"),
        ("1.5,done", "1.5,maybe", "E2"),
        ("1234.5", "", "B3 .* is empty"),
        ("1234.5", "inf", "B3"),
        ("None", "MeOH", "C3 .* unknown level"),
        ("3,500", "1,500", "A5 .* as row 3 does"),
        ("3,500", "3b,500", "A5 .* whole number"),
        ("boiled over", '"boiled over', "Row 4 .* quotation mark"),
        ("error,", "y,", "no single column for 'y'"),
    ],
)
def test_unclear_cell_is_named_and_nothing_is_overwritten(path, old, new, message):
    path.write_text(CLEAN)
    learner, text = opened(path), CLEAN.replace(old, new)
    path.write_text(text)
    for call in (lambda: opened(path), learner.ask):
        with pytest.raises(ValueError, match=message):
            call()
    assert path.read_text() == text
    assert len(learner.runs_) == 4


def test_three_digits_after_a_mark_follow_the_other_cells(path):
    path.write_text(german(CLEAN).replace("-2,25", "1,234"))
    assert opened(path).runs_.y[1] == 1.234
    path.write_text(german(CLEAN).replace("-2,25", "1.234"))
    with pytest.raises(ValueError, match=r"D3 .* two readings"):
        opened(path)


def test_labels_names_and_errors_never_become_formulas(path):
    space = {"@x": (0, 1), "s": Categorical(["=1+1", "+SUM(A1)", "-a", " @b", "\tc"])}

    def oracle(**point):
        if point["@x"] > 0.5:
            raise type("=HYPERLINK", (Exception,), {})("x")
        return 1.0

    learner = opened(path, space, budget=20).run(oracle)
    with path.open(newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=HYPERLINK: x" in cells
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
    assert_frame_equal(opened(path, space).runs_, learner.runs_)


@pytest.mark.parametrize("is_same_learner", [True, False])
def test_edits_between_calls_are_honoured(path, is_same_learner):
    learner = opened(path)
    learner.ask(4)
    edit(path, 0, y="3.5", heat="2100", note="oven ran hot")
    edit(path, 1, y="NaN")
    delete(path, 2)
    with path.open("a") as file:
        file.write(",77,None,9\n")
    learner = learner if is_same_learner else opened(path)
    assert learner.ask(1).index.tolist() == [5]
    runs = learner.runs_
    assert runs.status.to_dict() == {0: "done", 1: "failed", 3: "pending", 4: "done", 5: "pending"}
    assert runs.loc[[0, 4], ["heat", "y"]].to_numpy().tolist() == [[2100, 3.5], [77, 9]]
    assert read(path).note[0] == "oven ran hot"
    assert read(path).status.tolist() == runs.status.tolist()
    assert_frame_equal(opened(path).runs_, runs)


def test_finished_runs_can_be_corrected_deleted_and_made_again(path):
    learner = opened(path).run(lambda heat, solvent: heat)
    edit(path, 5, y="-1")
    edit(path, 1, y="", status="pending")
    delete(path, 2)
    learner.run(lambda heat, solvent: -2)
    assert learner.runs_.y[[1, 5, 6]].tolist() == [-2, -1, -2]
    assert learner.runs_.index.tolist() == [0, 1, 3, 4, 5, 6]


def test_edits_during_a_run_are_honoured_and_no_result_is_lost(path):
    calls = []

    def oracle(heat, solvent):
        calls.append(heat)
        if len(calls) == 1:
            edit(path, 0, y="-5", note="by hand")  # the run that is under way
            edit(path, 1, y="-6")
            edit(path, 2, heat="42")
            delete(path, 3)
        return heat

    runs = opened(path).run(oracle).runs_
    assert runs.y[[0, 1, 2]].tolist() == [-5, -6, 42]
    assert sorted(runs.y[runs.y > 0]) == sorted(calls)
    assert read(path).note[0] == "by hand"
    assert_frame_equal(opened(path).runs_, runs)


@pytest.mark.parametrize("saved_at", [4, 6, None])
def test_spreadsheet_that_saves_an_old_copy_wipes_no_result(path, saved_at):
    calls, old = [], []

    def save():
        path.write_bytes(old[0])
        edit(path, 0, y="-1", note="checked")

    def oracle(heat, solvent):
        calls.append(heat)
        if len(calls) == 2:
            old.append(path.read_bytes())
        if len(calls) == saved_at:
            save()
        return heat

    learner = opened(path).run(oracle)
    if saved_at is None:
        save()
        learner.open_journal(path)
    assert opened(path).runs_.y.tolist() == [-1, *calls[1:]]
    assert len(calls) == 6
    assert read(path).note[0] == "checked"


def test_bad_cell_during_a_run_stops_nothing_and_loses_nothing(path):
    calls = []

    def oracle(heat, solvent):
        calls.append(heat)
        if len(calls) == 2:
            edit(path, 0, y="<LOD")
        return heat

    with pytest.raises(ValueError, match="D2"):
        opened(path).run(oracle)
    assert read(path).y[0] == "<LOD"
    edit(path, 0, y="0")
    assert opened(path).runs_.y.tolist() == [0, *calls[1:]]
    assert len(read(path)) == len(calls) == 6
    assert not path.with_suffix(".csv.unsaved").exists()


@given(
    st.lists(st.sampled_from(["ask", "tell", "type", "add", "drop", "sort", "reopen"]), min_size=8)
)
def test_any_mix_of_calls_and_edits_keeps_each_result_once(tmp_path_factory, actions):
    path = tmp_path_factory.mktemp("mix") / "runs.csv"
    learner, results = opened(path), []
    for step, action in enumerate(actions[:12]):
        pending = read(path).query("y == ''").run.tolist()
        if action == "ask":
            learner.ask(2)
        elif action == "reopen":
            learner = opened(path)
        elif action == "sort":
            read(path)[::-1].to_csv(path, index=False)
        elif action == "add":
            path.write_text(path.read_text() + f",{step},007,{step}\n")
        elif not pending:
            continue
        elif action == "tell":
            learner.tell({"run": pending[0], "heat": step, "solvent": "NA"}, step)
        elif action == "type":
            edit(path, pending[-1], y=str(step))
        else:
            delete(path, pending[-1])
        results += [step] * (action in ("add", "tell", "type"))
    assert sorted(learner.open_journal(path).runs_.y.dropna()) == results
    assert_frame_equal(opened(path).runs_, learner.runs_)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_numbers_saved_as_they_are_shown_are_the_same_runs(path, is_restarted):
    space, X = {"c": (1e-6, 5e-5)}, pd.DataFrame({"c": np.geomspace(1.2e-6, 4e-5, 8)})
    y = 2e-9 * X["c"] / (5e-6 + X["c"])
    learner = opened(path, space).tell(X, y)
    path.write_text(re.sub(r"[\d.]+e-\d+", lambda m: f"{float(m[0]):.2E}", path.read_text()))
    learner = opened(path, space) if is_restarted else learner
    assert len(learner.tell(X, y).runs_) == 8


@pytest.mark.parametrize(("dropped", "first"), [([], 1), ([], 101), ([2], 0)])
@pytest.mark.parametrize("n_unseen", [0, 2])
def test_renumbered_runs_are_neither_doubled_nor_lost(path, dropped, first, n_unseen):
    learner = opened(path, {"a": (0, 1)}).run(lambda a: a * a)
    frame = read(path).drop(dropped)
    expected = learner.set_params(budget=6 + n_unseen).run(lambda a: a * a).runs_["y"].drop(dropped)
    frame.assign(run=first + np.arange(len(frame))).to_csv(path, index=False)
    learner.ask(1)
    assert sorted(learner.runs_["y"].dropna()) == sorted(expected)


@pytest.mark.parametrize(
    ("rows", "first"), [([0, 1, 2, 3], 1), ([3, 1, 0, 2], 0), ([0, 2, 3], 0), ([0, 1, 2], 1)]
)
def test_results_told_after_a_renumbering_stay_with_their_settings(path, rows, first):
    learner = opened(path, {"a": (0, 1), "b": (0, 1)})
    X = learner.ask(4)
    read(path).iloc[rows].assign(run=first + np.arange(len(rows))).to_csv(path, index=False)
    runs = learner.tell(X, X["a"] + 10 * X["b"]).runs_
    assert len(runs) == 4
    np.testing.assert_allclose(runs["y"], runs["a"] + 10 * runs["b"])


def test_an_old_copy_with_renumbered_pending_runs_takes_their_results(path):
    learner = opened(path, {"a": (0, 1)}).run(lambda a: a * a)
    learner.ask(2)
    old = read(path)
    learner.set_params(budget=8).run(lambda a: a * a)
    old.assign(run=range(1, 9)).to_csv(path, index=False)
    runs = learner.open_journal(path).runs_
    assert runs["status"].tolist() == ["done"] * 8
    np.testing.assert_allclose(runs["y"], runs["a"] ** 2)
