"""``tell`` takes what people naturally pass, by the rules of the journal's cells."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from skdoe import Categorical

MIXED = {"a": (0, 2000), "s": Categorical(["NA", "007", "EtOH "])}


@pytest.fixture
def quick(dummy):
    return partial(dummy, budget=None, n_initial=None)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda X: (X.loc[1], 5),
        lambda X: (X.loc[1].to_dict(), 5.0),
        lambda X: (X.loc[1].to_numpy(), np.float32(5)),
        lambda X: (X.loc[1].tolist(), [5]),
        lambda X: (X.loc[[1]].to_dict("records"), [5]),
        lambda X: (X.loc[[1]].to_dict("list"), [[5]]),
        lambda X: (X.loc[[1], ["b", "a"]], pd.Series([5])),
        lambda X: (X.loc[[1]].round(4).to_numpy(), 5),
        lambda X: (X.loc[[1]].assign(strength=5, note="x"), "strength"),
        lambda X: (X.loc[[1]].assign(y=5).reset_index(),),
        lambda X: (X.loc[1].to_dict() | {"y": 5},),
        lambda X: (X.loc[[1]].rename(columns={"a": " A "}), ["5,0"]),
        lambda X: (X.loc[[1]], {0: 4, 1: 5}),
        lambda X: (X, ["", "5", " "]),
        lambda X: (X.loc[1], "5,0"),
        lambda X: (sheet := X.assign(y=[np.nan, 5, np.nan], status="pending"), sheet.y),
    ],
)
def test_natural_forms_answer_the_pending_run(quick, arguments):
    learner = quick()
    learner.tell(*arguments(learner.ask(3)))
    assert learner.runs_.status.tolist() == ["pending", "done", "pending"]
    assert learner.runs_.y[1] == 5


@pytest.mark.parametrize("space", [[(0, 1)], {"a": (0, 1)}])
def test_one_factor(quick, space):
    learner = quick(space).tell([0.1, 0.2], [1, 2], gradients=[7, 8]).tell(0.3, 3)
    runs = learner.tell(pd.Series([0.4, 0.5], name="a"), [4, 5]).runs_
    np.testing.assert_allclose(runs.iloc[:, 0] * 10, runs.y)
    np.testing.assert_array_equal(runs.iloc[:, -1], [7, 8] + [np.nan] * 3)


def test_run_numbers_match_rows_whatever_their_order_and_settings(quick):
    learner = quick()
    used = learner.ask(3).round(1)
    learner.tell(used.iloc[::-1], pd.Series([0, 1, 2], index=used.index))
    assert learner.runs_.y.tolist() == [0, 1, 2]
    assert_frame_equal(learner.runs_[["a", "b"]], used)


def test_shuffled_rows_with_unshuffled_responses_are_refused(quick):
    data = pd.DataFrame({"a": [0.1, 0.2, 0.3], "b": 0.5, "y": [1, 2, 3]})
    with pytest.raises(ValueError, match="different orders"):
        quick().tell(data.iloc[::-1], data.y)
    runs = quick().tell(data, data.y.iloc[::-1]).runs_
    assert runs.y.tolist() == [1, 2, 3]


def test_telling_twice_adds_nothing_but_replicates_count(quick):
    learner = quick()
    X = learner.ask(2)
    for _ in range(2):
        learner.tell(X, [1, np.nan]).tell([[0.5, 0.5]] * 3, [2, 2, 3])
        learner.tell(learner.runs_).tell(X.to_numpy(), [1, None])
    np.testing.assert_array_equal(learner.runs_.y, [1, np.nan, 2, 2, 3])
    learner.tell(X, [1.5, 4])  # a replicate, and the failed run made again
    assert learner.runs_.y.tolist() == [1, 4, 2, 2, 3, 1.5]


def test_runs_of_one_learner_can_be_told_to_another(quick):
    space = {"y": (0, 1), "status": Categorical(["on", "off"])}
    first = quick(space)
    first.tell(first.ask(4)[:3], [1, np.inf, 3], gradients=[[1, np.nan]] * 3)
    runs = quick(space).tell(first.runs_).runs_
    assert_frame_equal(runs.drop(columns="batch"), first.runs_[:3].drop(columns="batch"))
    with pytest.raises(ValueError, match="no column 'y' beside"):
        first.tell(first.ask(1), "y")


def test_text_cells_are_read_as_in_a_journal(quick):
    X = pd.DataFrame({"A": ["1 234,5", " 0,25", 3, ""], "s": ["na", 7, "EtOH", None]})
    runs = quick(MIXED).tell(X, ["−1,5", "2,125", "NaN", ""]).runs_
    assert runs.a.tolist() == [1234.5, 0.25, 3]
    assert runs.s.tolist() == ["NA", "007", "EtOH "]
    np.testing.assert_array_equal(runs.y, [-1.5, 2.125, np.nan])


@pytest.mark.parametrize(
    ("changes", "y", "message"),
    [
        ({}, [1, "<LOD"], "'y' at run 1 holds '<LOD'"),
        ({}, [1.5, "1,234"], "two readings"),
        ({}, [1, 2, 3], "one response for each of the 2 rows"),
        ({}, None, "one response for each"),
        ({}, "strength", "no column 'strength'"),
        ({"a": [1, np.nan]}, [1, 2], "'a' at run 1 holds nan"),
        ({"s": ["NA", "MeOH"]}, [1, 2], "unknown level"),
        ({"s": ["007", np.nan]}, [1, 2], "keep_default_na"),
        ({"y": [1, 2], "status": ["done", "failed"]}, "y", "status is failed"),
    ],
)
def test_bad_input_leaves_the_runs_as_they_were(quick, changes, y, message):
    learner = quick(MIXED)
    X = learner.ask(2)
    before = learner.runs_
    with pytest.raises(ValueError, match=message):
        learner.tell(X.assign(**changes), y)
    assert_frame_equal(learner.runs_, before)


def test_learner_with_no_space_keeps_the_levels_of_its_pool(quick):
    pool = pd.DataFrame({"a": np.linspace(0, 1, 30), "s": list("xyz") * 10})
    learner = quick(None).tell(pool[:2].assign(y=[1, 2]))
    learner.tell(learner.ask(1, pool).assign(note="x"), 3)
    assert learner.space_.contains(pool).all()
    learner.tell({"a": "1,5", "s": "w"}, 4)
    assert learner.runs_.loc[3, ["a", "s", "y"]].tolist() == [1.5, "w", 4]
    assert len(learner.ask(2, pool)) == 2


def test_lone_replicates_that_tie_all_count_once_per_script(dummy, path):
    results = [12.1, 12.3, 12.1, 12.1]
    for _ in range(2):
        learner = dummy().open_journal(path)
        for y in results:
            learner.tell({"a": 0.5, "b": 0.5}, y)
        assert learner.runs_.y.tolist() == results


@pytest.mark.parametrize("space", [{"a": (0, 1), "b": (0, 1)}, [(0, 1)] * 2])
def test_settings_corrected_in_the_journal_outlast_a_tell_of_those_asked_for(dummy, path, space):
    learner = dummy(space).open_journal(path)
    asked, sheet = learner.ask(3), pd.read_csv(path)
    sheet.iloc[:, 1] = [0.6, 0.4, 0.9]
    sheet.to_csv(path, index=False)
    runs = learner.tell(asked, [1, 2, 3]).runs_
    assert runs.iloc[:, 0].tolist() == [0.6, 0.4, 0.9]
    assert runs.y.tolist() == [1, 2, 3]


@pytest.mark.parametrize("decimals", [6, 9])
def test_data_that_a_spreadsheet_has_rounded_are_not_told_twice(dummy, path, decimals):
    old = pd.DataFrame(np.random.default_rng(0).random((20, 3)), columns=["a", "b", "y"])
    dummy().open_journal(path).tell(old)
    pd.read_csv(path).round(decimals).to_csv(path, index=False)
    assert len(dummy().open_journal(path).tell(old).runs_) == 20


def test_close_replicates_on_a_large_offset_differ(dummy):
    point = [[0.5, 0.5], [0.1, 0.1]]
    assert len(dummy().tell(point, [1e6 + 0.1, 0]).tell(point, [1e6 + 0.2, 0]).runs_) == 3


def test_run_numbers_of_another_table_answer_no_pending_run(dummy):
    learner = dummy()
    asked = learner.ask(3)
    learner.tell(((asked + 0.5) % 1).assign(Run=asked.index, y=7).reset_index(drop=True))
    assert learner.runs_.status.tolist() == ["pending"] * 3 + ["done"] * 3


@pytest.mark.parametrize("unit", ["e-3", "e-5"])
def test_typed_replicates_differ_in_any_unit(dummy, unit):
    X = [[0.1, 0.1], [0.5, 0.5]]
    first, second = ([float(y + unit) for y in ys] for ys in (["1.25", "2.431"], ["1.254", "2.43"]))
    assert len(dummy().tell(X, first).tell(X, second).runs_) == 4


@pytest.mark.parametrize("is_done", [False, True])
def test_a_numbered_row_answers_its_run_at_the_settings_of_another(dummy, is_done):
    learner = dummy()
    X = learner.ask(3)
    if is_done:
        learner.tell(X.loc[[1]], [5.0])
    runs = learner.tell(X.loc[[1]].rename(index={1: 0}), [5.0]).runs_
    assert runs["status"].tolist() == ["done", "done" if is_done else "pending", "pending"]
