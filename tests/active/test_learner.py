import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdoe import (
    ActiveLearner,
    Categorical,
    Constraint,
    ExpectedImprovement,
    Integer,
    KrigingRegressor,
    MaximinSampler,
    RandomSampler,
    Real,
    SobolSampler,
    Space,
    datasets,
)

STRATEGIES = ["imse", "max_mse", "entropy", "ei", "random"]
POOL = np.random.default_rng(0).random((60, 2))
SQUARE = [(0, 1), (0, 1)]


def wave(x):
    return np.sin(5 * x[..., 0]) + x[..., 1] ** 2


def quick(strategy="auto", **options):
    return ActiveLearner(KrigingRegressor("matern52"), strategy, **{"random_state": 0} | options)


@parametrize_with_checks([quick(batch_size=40)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_unqueried_labels_are_never_read(strategy):
    first = quick(strategy, budget=14, batch_size=2).fit(POOL, wave(POOL))
    garbage = np.tile([np.nan, 1e30, -7], 20)
    garbage[first.query_indices_] = wave(POOL)[first.query_indices_]
    second = clone(first).fit(POOL, garbage)
    np.testing.assert_array_equal(second.query_indices_, first.query_indices_)
    np.testing.assert_array_equal(second.predict(POOL), first.predict(POOL))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_three_entries_choose_the_same_points(strategy):
    fitted = quick(strategy, budget=14, batch_size=4).fit(POOL, wave(POOL))
    ran, asked = clone(fitted).run(wave, POOL), clone(fitted)
    for _ in range(4):
        X = asked.ask(candidates=POOL)
        asked.tell(X, wave(X))
    for learner in ran, asked:
        np.testing.assert_array_equal(learner.runs_[["x0", "x1"]], POOL[fitted.query_indices_])


@pytest.mark.parametrize(("strategy", "batch_size"), [("imse", 1), ("entropy", 4)])
def test_a_resumed_campaign_equals_an_unbroken_one(strategy, batch_size):
    whole = ActiveLearner(
        strategy=strategy, space=SQUARE, budget=18, batch_size=batch_size, random_state=1
    )
    part = pickle.loads(pickle.dumps(clone(whole).set_params(budget=15).run(wave)))
    pd.testing.assert_frame_equal(
        part.set_params(budget=18).run(wave).runs_, whole.run(wave).runs_, check_exact=True
    )


def test_the_main_job_beats_a_random_design():
    simulator = datasets.branin
    X_test = RandomSampler(space=simulator.space, random_state=1).sample(500)
    errors = [
        np.std(
            ActiveLearner(space=simulator.space, budget=30, random_state=0, **options)
            .run(simulator)
            .predict(X_test)
            - simulator(X_test)
        )
        for options in ({}, {"initial": RandomSampler(), "n_initial": 30})
    ]
    assert errors[0] < errors[1] / 2


def test_expected_improvement_finds_branins_minimum():
    learner = ActiveLearner(
        strategy=ExpectedImprovement(False), space=datasets.branin.space, budget=30, random_state=0
    )
    learner.run(datasets.branin)
    assert learner.best_y_ < datasets.branin.minimum + 1e-3
    assert datasets.branin(**learner.best_x_) == learner.best_y_ == learner.history_.best_y.iloc[-1]


def test_expected_improvement_bears_noise():
    rng = np.random.default_rng(0)
    learner = quick("ei", space=SQUARE, budget=40, batch_size=2)
    learner.run(lambda x: rng.normal(-4 * ((x - 0.6) ** 2).sum(), 0.05))
    grid = np.mgrid[0:1:51j, 0:1:51j].reshape(2, -1).T
    assert np.linalg.norm(grid[learner.predict(grid).argmax()] - 0.6) < 0.07


def test_an_oracles_gradients_are_used():
    def with_gradient(x):
        return wave(x), [5 * np.cos(5 * x[0]), 2 * x[1]]

    plain, enhanced = (quick(space=SQUARE, budget=8).run(f) for f in (wave, with_gradient))
    errors = [np.std(learner.predict(POOL) - wave(POOL)) for learner in (plain, enhanced)]
    assert errors[1] < errors[0] / 3


def test_grid_search_over_strategies_and_initial_designs():
    model = make_pipeline(StandardScaler(), KrigingRegressor("matern52"))
    grid = {"strategy": ["random", "imse"], "initial": [MaximinSampler(), SobolSampler()]}
    search = GridSearchCV(ActiveLearner(model, budget=16, batch_size=2, random_state=0), grid, cv=2)
    assert search.fit(POOL, wave(POOL)).cv_results_["mean_test_score"].min() > 0.9
    assert search.best_estimator_.predict(POOL, return_std=True)[1].shape == (60,)


@pytest.mark.parametrize("strategy", ["imse", "random"])
@pytest.mark.parametrize("encoder", [None, OneHotEncoder(sparse_output=False)])
def test_a_frame_with_a_rare_level(encoder, strategy):
    frame = pd.DataFrame(
        {"x": POOL[:, 0], "n": np.arange(60) % 7, "kind": list("ab" * 27 + "cdefgh")}
    )
    y = np.sin(5 * frame.x) + (frame.kind == "a")
    columns = make_column_transformer(
        (encoder, make_column_selector(dtype_exclude="number")), (StandardScaler(), ["x", "n"])
    )
    model = KrigingRegressor("matern52")
    learner = ActiveLearner(
        make_pipeline(columns, model) if encoder else model,
        strategy,
        n_initial=4,
        budget=24,
        random_state=0,
    )
    assert learner.fit(frame, y).score(frame, y) > 0.95


def test_scikit_learns_process_serves_imse():
    learner = ActiveLearner(GaussianProcessRegressor(alpha=1e-8), "imse", budget=20, random_state=0)
    learner.set_params(estimator__optimizer=None)
    assert learner.fit(POOL, wave(POOL)).score(POOL, wave(POOL)) > 0.99


def test_a_failed_fit_is_raised_and_loses_no_response():
    learner = ActiveLearner(KrigingRegressor(trend=lambda X: 1 / 0), space=SQUARE, budget=8)
    with pytest.raises(ZeroDivisionError):
        learner.run(wave)
    assert list(learner.runs_.status) == ["done"] * 6


@settings(max_examples=6)
@given(st.sampled_from(STRATEGIES), st.integers(0, 100))
def test_runs_are_finite_feasible_and_distinct(strategy, seed):
    space = Space(
        {
            "a": (0, 1),
            "b": (0, 1),
            "n": Integer(1, 3),
            "c": Categorical(["u", "v"]),
            "z": stats.norm(),
        },
        [Constraint({"a": 1, "b": 1}, high=1), lambda X: X["a"] * X["n"] < 2],
    )
    learner = quick(strategy, space=space, n_initial=8, budget=12, batch_size=2, random_state=seed)
    runs = learner.run(lambda a, b, n, c, z: a + b * n + (c == "u") + z).runs_
    assert space.contains(runs).all()
    assert runs.z.abs().max() < 5
    assert len(runs.drop_duplicates(space.names)) == 12


def test_pending_runs_spread_out():
    X = np.array([[0], [0.1], [0.9], [1]])
    learner = ActiveLearner(space=[(0, 1)], random_state=0).tell(X, np.sin(6 * X[:, 0]))
    assert pdist(np.vstack([X, learner.ask(4), learner.ask(4)])).min() > 0.02


@pytest.mark.parametrize(("X", "y"), [([[1, 2], [2, 2]], [0, 0]), ([[1, 2]], [3])])
@pytest.mark.parametrize("strategy", ["imse", "max_mse", "ei"])
def test_degenerate_data_still_give_a_distant_point(X, y, strategy):
    learner = ActiveLearner(
        strategy=strategy, space=[(0, 4)] * 2, n_initial=1, random_state=0
    ).tell(X, y)
    assert np.linalg.norm(learner.ask() - X, axis=1).min() > 1


def test_a_pool_is_spent_after_its_rows():
    learner, rows = quick(), []
    for _ in range(16):
        rows.append(learner.ask(1, POOL[:16]))
        learner.tell(rows[-1], wave(rows[-1]))
    assert len(np.unique(np.vstack(rows), axis=0)) == 16
    with pytest.raises(ValueError, match="pool is spent"):
        learner.ask(1, POOL[:16])
    assert len(learner.runs_) == 16


def test_a_finite_space_ends_a_run_early():
    learner = quick(space=[Integer(0, 2)] * 2).run(wave)
    assert (len(learner.runs_.drop_duplicates(["x0", "x1"])), learner.stop_reason_) == (9, "spent")


def test_twins_in_a_labelled_pool_are_revealed_last():
    X = np.tile(POOL[:10], (2, 1))
    assert sorted(quick().fit(X, wave(X)).query_indices_[:10]) == list(range(10))


@pytest.mark.parametrize("strategy", ["imse", "max_mse", ExpectedImprovement(False)])
@pytest.mark.parametrize("failure", [lambda: np.nan, lambda: np.inf, lambda: 1 / 0])
def test_a_failing_region_is_avoided(strategy, failure):
    learner = quick(strategy, space=[(0, 1)], n_initial=10, budget=22)
    runs = learner.run(lambda x: failure() if x[0] > 0.8 else (x[0] - 0.3) ** 2).runs_
    assert list(runs.status == "failed") == list(runs.x0 > 0.8)
    assert (runs.status[10:] == "failed").sum() <= 2
    assert learner.predict([[0.5]]) == pytest.approx(0.04, abs=1e-3)


def test_stopping_rules_record_their_reason():
    accurate = quick(space=SQUARE, budget=60, target_q2=0.999).run(wave)
    assert accurate.stop_reason_ == "target_q2"
    assert accurate.score(POOL, wave(POOL)) > 0.999
    converged = quick("ei", space=SQUARE, budget=60, min_improvement=1e-4).run(wave)
    assert converged.stop_reason_ == "min_improvement"
    assert converged.best_y_ == pytest.approx(2, abs=1e-3)


def test_nothing_is_printed_and_the_global_state_is_untouched(capsys):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    ActiveLearner(space=SQUARE, budget=8).run(wave)
    assert capsys.readouterr() == ("", "")
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
    ActiveLearner(space=SQUARE, budget=7, verbose=True).run(wave)
    assert "7/7" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda learner: learner.tell([[0.5, np.nan]], [1]), "NaN|empty|finite"),
        (lambda learner: learner.ask(1, POOL[:, :1]), "shape"),
        (lambda learner: learner.ask(1, POOL + 5), "None of the 60 candidates"),
        (lambda learner: learner.fit(POOL, np.ones(3)), "inconsistent"),
        (lambda learner: learner.set_params(strategy="ucb").ask(), "strategy"),
        (lambda learner: learner.set_params(n_initial=9).ask(), "exceeds budget"),
    ],
)
def test_bad_input_leaves_the_runs_as_they_were(act, message):
    learner = quick(space=SQUARE, budget=7).run(wave)
    before = learner.runs_
    with pytest.raises(ValueError, match=message):
        act(learner)
    pd.testing.assert_frame_equal(learner.runs_, before)


def test_a_factor_that_spans_nine_decades():
    def response(k, a):
        return np.sin(6 * np.log10(k) / 9) + a

    space = {"k": Real(1e-9, 1, log=True), "a": (0, 1)}
    X = RandomSampler(space=space, random_state=0).sample(200)
    learner = ActiveLearner(space=space, budget=30, batch_size=3, random_state=0).run(response)
    assert learner.score(X, response(X.k, X.a)) > 0.9999


def test_one_failure_bars_only_its_vicinity():
    X = MaximinSampler(space=SQUARE, random_state=0).sample(10)
    y = np.where(X[:, 0] > 0.9, np.nan, wave(X))
    across = np.array([[0.1, X[np.isnan(y), 1].item()], X[np.isnan(y)][0] + 0.01])
    assert quick("max_mse", space=SQUARE).tell(X, y).ask(1, across)[0, 0] == 0.1


@pytest.mark.parametrize(
    ("space", "n_feasible"),
    [
        (Space(dict.fromkeys("ab", Integer(1, 3)), [lambda X: X["a"] < X["b"]]), 3),
        (Space(dict.fromkeys("abcd", Integer(0, 1)), [Constraint(low=2, high=2)]), 6),
    ],
)
def test_the_initial_design_repeats_none_of_a_few_feasible_settings(space, n_feasible):
    learner = ActiveLearner(space=space, random_state=0).run(lambda a, b, **_: a + b * b)
    assert len(learner.runs_) == len(learner.runs_.drop_duplicates(space.names)) == n_feasible


@pytest.mark.parametrize("penalty", [1e3, 1e10])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_optimiser_sees_past_a_penalty(penalty, sign):
    def cost(x):
        return -sign * (penalty if x[0] + x[1] > 14 else ((x - [3, 4, 5]) ** 2).sum())

    strategy = ExpectedImprovement(maximize=sign > 0)
    learner = ActiveLearner(strategy=strategy, space=[(0, 10)] * 3, budget=30, random_state=0)
    assert abs(learner.run(cost).best_y_) < 0.01
    assert (learner.runs_["y"].abs() == penalty).any()
    assert (learner.runs_["status"] == "done").all()


@pytest.mark.parametrize("useless", [0.0, np.nan])
@pytest.mark.parametrize("is_encoded", [False, True])
def test_an_optimiser_goes_on_when_only_one_level_works(useless, is_encoded):
    def harvest(a, b, catalyst):
        return useless if catalyst == "A" else 90 - 10 * ((a - 0.3) ** 2 + (b - 0.6) ** 2)

    space = {"a": (0, 1), "b": (0, 1), "catalyst": Categorical(["A", "B"])}
    encoder = make_column_transformer((OneHotEncoder(), ["catalyst"]), remainder="passthrough")
    model = make_pipeline(encoder, KrigingRegressor()) if is_encoded else None
    learner = ActiveLearner(model, "ei", space=space, budget=30, random_state=0)
    assert learner.run(harvest).best_y_ > 89.999
