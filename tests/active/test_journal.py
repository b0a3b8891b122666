"""A journal resumes a campaign exactly, and belongs to one space and one writer."""

import copy
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from skdoe import ActiveLearner, Categorical, Constraint, Integer, Real, Space

SQUARE = {"a": (0, 1), "b": (0, 1)}
AWKWARD = "aA07.,;=+-@'\" \t\r\n\xa0é雏\u2028\ufeff＝"


def same(first, second):
    assert_frame_equal(first.runs_, second.runs_, check_exact=True)


def wave(a, b):
    if a > 0.85:
        raise RuntimeError('=diverged, "badly";\nat step 3')
    return np.sin(5 * a) + b / 3, [5 * np.cos(5 * a), 1 / 3]


@pytest.mark.parametrize(("batch_size", "pause"), [(1, 8), (3, 7)])
def test_resumed_campaign_equals_unbroken_one_bit_for_bit(path, batch_size, pause):
    learner = ActiveLearner(space=SQUARE, budget=11, batch_size=batch_size, random_state=1)
    unbroken = clone(learner).run(wave)
    clone(learner).set_params(budget=pause).open_journal(path).run(wave)
    calls = []
    resumed = learner.open_journal(path).run(lambda a, b: calls.append(a) or wave(a, b))
    assert len(calls) == 11 - pause
    assert {"done", "failed"} == set(resumed.runs_.status)
    assert "dy/da" in resumed.runs_
    same(resumed, unbroken)
    assert resumed.predict([[0.3, 0.3]]) == unbroken.predict([[0.3, 0.3]])


def test_file_is_plain_csv_and_nothing_else_is_left(dummy, path):
    learner = dummy().open_journal(path).run(lambda a, b: a / 3 + b)
    frame = pd.read_csv(path, index_col="run", converters=dict.fromkeys("aby", float))
    columns = ["a", "b", "y", "status", "batch"]
    assert_frame_equal(frame[columns], learner.runs_[columns], check_exact=True)
    assert {file.name for file in path.parent.iterdir()} <= {"runs.csv", "runs.csv.lock"}


def test_saved_sample_of_format_1(dummy, path):
    """Every release must open this file. Never change it."""
    shutil.copy(Path(__file__).with_name("journal_format_1.csv"), path)
    before = path.read_bytes()
    space = Space(
        {
            "y": (0, 2),
            "k": Real(1e-4, 0.1, log=True),
            "plies": Integer(2, 8),
            "load": stats.norm(100, 15),
            "solvent": Categorical(["NA", "007", "=EtOH "]),
        },
        [Constraint({"y": 1, "plies": 1}, high=9)],
    )
    runs = dummy(space).open_journal(path).runs_
    assert runs.index.tolist() == [0, 1, 2, 3]
    assert runs["y (input)"].tolist() == [0.1 + 0.2, 1.234, 2.0, 0.5]
    assert runs.k.tolist() == [1e-4, 2.5e-3, 0.1, 0.01]
    assert runs.plies.tolist() == [2, 5, 7, 3]
    assert runs.solvent.tolist() == ["NA", "007", "=EtOH ", "NA"]
    np.testing.assert_array_equal(runs.y, [1 / 3, np.nan, -2e-7, np.nan])
    assert runs.status.tolist() == ["done", "failed", "done", "pending"]
    assert runs.error[1] == '-1, "diverged"\nat step 3'
    assert runs.batch.tolist() == [-1, 0, 0, 1]
    np.testing.assert_array_equal(runs["dy/dk"], [np.nan, np.nan, 4.5, np.nan])
    assert path.read_bytes() == before


def test_later_format_is_refused(dummy, path):
    dummy().open_journal(path).ask(2)
    path.write_text(path.read_text().replace("journal 1", "journal 2"))
    with pytest.raises(ValueError, match="upgrade skdoe"):
        dummy().open_journal(path)


@pytest.mark.parametrize(
    "other",
    [
        {"a": (0, 1), "c": (0, 1)},
        {"a": (0, 1)},
        {"a": (0, 1), "b": (0, 2)},
        {"a": (0, 1), "b": Real(0, 1, step=0.5)},
        {"a": (0, 1), "b": stats.beta(2, 2)},
        SQUARE | {"c": (0, 1)},
        [(0, 1), (0, 1)],
        Space(SQUARE, [Constraint(high=1.5)]),
    ],
)
def test_journal_of_another_space_is_refused_untouched(dummy, path, other):
    dummy().open_journal(path).run(lambda a, b: a)
    before, learner = path.read_bytes(), dummy(other)
    with pytest.raises(ValueError, match="another space"):
        learner.open_journal(path)
    learner.ask(1)
    assert path.read_bytes() == before


def test_space_can_be_changed_on_purpose(dummy, path):
    wider, narrower = SQUARE | {"b": (0, 2)}, SQUARE | {"b": (0, 0.1)}
    learner = dummy().open_journal(path).run(lambda a, b: a)
    learner.set_params(space=wider).ask(1)
    assert len(dummy(wider).open_journal(path).runs_) == 9
    dummy(narrower).open_journal(path, check_space=False)
    assert len(dummy(dict(reversed(narrower.items()))).open_journal(path).runs_) == 9


def test_table_made_by_hand_is_taken_up_if_it_fits_the_space(dummy, path):
    path.write_text("run,a,b,y\n1,0.5,30,2\n2,0.1,40,\n")
    with pytest.raises(ValueError, match="2 of its 2 runs lie outside"):
        dummy().open_journal(path)
    learner = dummy(SQUARE | {"b": (0, 50)}).open_journal(path)
    assert learner.ask(1).index.tolist() == [3]
    assert pd.read_csv(path).status.tolist() == ["done", "pending", "pending"]


@pytest.mark.parametrize("content", [b"name,age\nx,3\n", b"PK\x03\x04\xff\xfe"])
def test_other_files_are_left_alone(dummy, path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"not a journal|not UTF-8"):
        dummy().open_journal(path)
    assert path.read_bytes() == content


def test_two_learners_may_take_turns_but_not_write_at_once(dummy, path):
    first, second = dummy().open_journal(path), dummy().open_journal(path)
    first.ask(2)
    assert second.ask(1).index.tolist() == [2]

    def oracle(a, b):
        with pytest.raises(RuntimeError, match="in use by another"):
            second.ask(1)
        return a

    assert first.run(oracle).runs_.status.eq("done").all()


def test_copies_and_fit_never_touch_the_journal(dummy, path):
    learner = dummy().open_journal(path)
    learner.ask(2)
    before, X = path.read_bytes(), np.random.default_rng(0).random((20, 2))
    for twin in (pickle.loads(pickle.dumps(learner)), copy.deepcopy(learner), clone(learner)):
        twin.run(lambda a, b: a)
    cross_val_score(learner, X, X[:, 0], cv=2)
    learner.fit(X, X[:, 0]).ask(1)
    assert path.read_bytes() == before


def test_pickled_learner_catches_up_when_it_opens_the_journal(dummy, path):
    learner = dummy().open_journal(path)
    X = learner.ask(3)
    saved = pickle.dumps(learner)
    learner.tell(X * 0.9, [1, 2, 3])
    same(pickle.loads(saved).open_journal(path), learner)


def test_runs_from_before_the_journal_are_kept_once(dummy, path):
    dummy().open_journal(path).run(lambda a, b: a)
    for _ in range(2):
        learner = dummy().tell([[0.1, 0.2], [0.3, 0.4]], [7, 8]).open_journal(path)
        assert len(learner.runs_) == len(pd.read_csv(path)) == 10
        assert learner.runs_.y.tolist()[-2:] == [7, 8]


def test_deleted_file_is_written_again(dummy, path):
    learner = dummy().open_journal(path).run(lambda a, b: a)
    path.unlink()
    learner.ask(1)
    assert len(learner.runs_) == 9
    same(dummy().open_journal(path), learner)


def test_unseeded_learner_goes_on_with_the_same_initial_design(path):
    def learner():
        return ActiveLearner(space=SQUARE, n_initial=6).open_journal(path)

    first = learner()
    first.ask(3)
    expected = copy.deepcopy(first).ask(3)
    assert_frame_equal(learner().ask(3), expected)


@pytest.mark.parametrize(
    "space",
    [
        [(0, 1), (-5, 5)],
        dict.fromkeys(["y", "status", "Run", "error", "batch"], (0, 1)),
        {"T": (300, 400), "t": (0, 1), "=a, b; (°C)": (0, 1), 3: Integer(1, 9)},
        {"s": Categorical(["NA", "None", "007", "7", "EtOH ", "EtOH", "", "'", "a\nb", "-1"])},
        {"on": Categorical([True, False]), "n": Categorical([1, 2.5, "x"]), "a": (0, 1)},
    ],
)
def test_awkward_names_and_levels_come_back(dummy, path, space):
    learner = dummy(space).open_journal(path)
    X = learner.ask(10)
    learner.tell(X[:9], np.arange(9) / 7)
    assert learner.runs_.status.tolist() == ["done"] * 9 + ["pending"]
    same(dummy(space).open_journal(path), learner)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3),
    st.lists(st.text(AWKWARD), min_size=1, max_size=3, unique=True),
    st.text(AWKWARD + "\x00\x1b\udc80"),
)
def test_any_number_label_and_message_comes_back(dummy, tmp_path_factory, y, levels, message):
    path = tmp_path_factory.mktemp("any") / "runs.csv"
    space, responses = {"a": (0, 1), "s": Categorical(levels)}, iter(y)

    def oracle(a, s):
        for response in responses:
            return response
        raise type("-Error", (Exception,), {})(message)

    learner = dummy(space, budget=4).open_journal(path)
    with np.errstate(all="ignore"):
        learner.run(oracle)
    same(dummy(space).open_journal(path), learner)


@pytest.mark.parametrize("named", [True, False])
def test_learner_with_a_pool_and_no_space(path, named):
    rng = np.random.default_rng(0)
    pool = rng.random((40, 2))
    oracle = np.sum
    if named:
        pool = pd.DataFrame({"dry mass": pool[:, 0], "y": pool[:, 1]})
        pool["lot"], pool["hot"] = rng.choice(["007", "NA", "x"], 40), rng.random(40) < 0.5
        oracle = lambda **x: x["y"] + x["dry mass"] + x["hot"]  # noqa: E731
    learner = ActiveLearner(budget=9, n_initial=6, random_state=0)
    unbroken = clone(learner).run(oracle, pool)
    paused = clone(learner).set_params(budget=7).open_journal(path).run(oracle, pool)
    assert learner.open_journal(path).best_y_ == paused.best_y_
    assert list(learner.runs_) == list(paused.runs_)
    same(learner.run(oracle, pool), unbroken)

    X = learner.ask(2, pool)
    clone(learner).open_journal(path).tell(X, [5, 6])
    learner.ask(1, pool[:15])
    assert learner.runs_.y.tolist()[9:11] == [5, 6]
    with pytest.raises(ValueError, match="another space"):
        clone(learner).open_journal(path).ask(1, pool.iloc[:, :2] if named else pool[:, :1])


@pytest.mark.parametrize("is_still_locked", [False, True])
def test_result_told_to_a_locked_pool_journal_is_kept(dummy, path, is_still_locked):
    pool = pd.DataFrame({"a": np.linspace(0, 1, 12), "hot": [True, False] * 6})
    X = dummy(None).open_journal(path).ask(2, pool)
    learner = dummy(None).open_journal(path)
    with FileLock(f"{path}.lock"):
        with pytest.raises(RuntimeError, match="locked"):
            learner.tell(X, [5, 6])
        if is_still_locked:
            with pytest.raises(RuntimeError, match="locked"):
                learner.ask(1, pool)
            assert learner.runs_.y.tolist() == [5, 6]
    learner.ask(1, pool)
    for runs in (learner.runs_, pd.read_csv(path)):
        np.testing.assert_array_equal(runs.y, [5, 6, np.nan])


def test_preview_of_a_reopened_pool_journal_knows_its_runs(dummy, path):
    pool = np.linspace(0, 1, 12)[:, None]
    first = dummy(None).open_journal(path).run(np.sum, pool)
    learner = dummy(None).open_journal(path)
    shown, _ = learner.preview(2, pool)
    same(learner, first)
    np.testing.assert_array_equal(shown, learner.ask(2, pool))


def test_workbook_is_no_journal(dummy, path):
    with pytest.raises(ValueError, match=r"Use runs\.csv"):
        dummy().open_journal(path.with_suffix(".xlsx"))
    assert not list(path.parent.iterdir())
