"""What newcomers write either works, or is refused with its remedy."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder

from skdoe import (
    LSSVR,
    ActiveLearner,
    Categorical,
    CentralCompositeSampler,
    GridSampler,
    KrigingRegressor,
    NadarayaWatson,
    NonlinearRegressor,
    SobolSampler,
)

SQUARE = {"a": (0, 1), "b": (0, 1)}
POOL = pd.DataFrame({"u": np.linspace(0, 1, 48), "lot": list("abcdefghijkl") * 4})


def encoder(**options):
    return make_column_transformer((OneHotEncoder(**options), ["lot"]), remainder="passthrough")


@pytest.mark.parametrize("scaler", ["passthrough", MaxAbsScaler()])
def test_stock_one_hot_encoder_serves_a_model_that_needs_dense_rows(scaler):
    def learner(step):
        model = make_pipeline(step, scaler, LSSVR())
        return ActiveLearner(model, budget=15, random_state=0).fit(POOL, POOL.u**2)

    stock, dense = learner(encoder()), learner(encoder(sparse_output=False))
    np.testing.assert_array_equal(stock.query_indices_, dense.query_indices_)
    np.testing.assert_allclose(stock.predict(POOL), dense.predict(POOL))
    assert stock.estimator[0].sparse_threshold == encoder().sparse_threshold


def test_model_that_takes_sparse_rows_still_gets_them():
    learner = ActiveLearner(make_pipeline(encoder(), Ridge()), "random", budget=48, random_state=0)
    assert hasattr(learner.fit(POOL, POOL.u).estimator_[0].transform(POOL), "tocsr")


def test_sparse_rows_are_refused_with_the_encoder_option():
    with pytest.raises(TypeError, match="sparse_output=False"):
        make_pipeline(encoder(), KrigingRegressor()).fit(POOL, POOL.u)


def test_one_named_point_can_be_predicted():
    space = {"a": (0, 1), "alloy": Categorical(["steel", "alu"])}
    learner = ActiveLearner(LSSVR(), space=space, budget=6, random_state=0)
    best = learner.run(lambda a, alloy: a + (alloy == "alu")).best_x_
    expected = learner.predict(learner.runs_.loc[[best.name]])
    for point in (best, best.to_dict(), best[::-1]):
        np.testing.assert_array_equal(learner.predict(point), expected)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"estimator": "ei"}, "as strategy="),
        ({"estimator": SQUARE}, "as space="),
        ({"estimator": KrigingRegressor}, r"KrigingRegressor\(\)"),
        ({"initial": SobolSampler}, r"SobolSampler\(\)"),
        ({"initial": POOL}, "tell them"),
    ],
)
def test_misplaced_parameter(options, remedy):
    with pytest.raises(TypeError, match=remedy):
        ActiveLearner(space=SQUARE, **options).ask()


def test_pool_in_place_of_a_count():
    with pytest.raises(TypeError, match="candidates=pool"):
        ActiveLearner().ask(POOL)


@pytest.mark.parametrize(
    "result", [{"y": 1.5}, [1.5, 2], (1.5, [1, 2, 3]), [1.5, [1, 1]], (1.5, "ok"), (1.5, 2, 3)]
)
def test_oracle_of_the_wrong_shape_costs_one_run(result):
    learner = ActiveLearner(space=SQUARE, n_initial=6, budget=6, random_state=0)
    with pytest.raises(TypeError, match="must return one number"):
        learner.run(lambda a, b: result)
    assert learner.runs_.status.tolist() == ["failed"] + ["pending"] * 5
    assert "1.5" in learner.runs_.error.iloc[0]
    assert learner.run(lambda a, b: a).runs_.status.eq("done").sum() == 5


@pytest.mark.parametrize("nothing", [None, [], "diverged", (np.nan, None), (None, None)])
def test_oracle_may_return_nothing_for_its_first_run(nothing):
    results = iter([nothing, 1, 2, 3])
    learner = ActiveLearner(space=SQUARE, n_initial=4, budget=4).run(lambda a, b: next(results))
    assert learner.runs_.status.tolist() == ["failed", "done", "done", "done"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KrigingRegressor("matern"), "kernel must be"),
        (make_pipeline(MaxAbsScaler(), LSSVR(C=-1)), "C, unless"),
        (NadarayaWatson(degree=2), "degree"),
        (NonlinearRegressor(lambda X, a, b: a, [1]), "func is called as"),
    ],
)
def test_a_bad_model_is_refused_before_any_run(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ActiveLearner(model, space=SQUARE).run(lambda a, b: pytest.fail("a run was spent"))


@pytest.mark.parametrize("space", [SQUARE, [(0, 1)] * 2])
def test_an_oracle_of_other_arguments_spends_no_run(dummy, path, space):
    with pytest.raises(TypeError, match="oracle must take"):
        dummy(space).open_journal(path).run(lambda a, c: a)
    assert pd.read_csv(path).empty


@pytest.mark.parametrize(
    "initial", [GridSampler(), GridSampler(levels=3), CentralCompositeSampler()]
)
def test_a_structured_initial_design_takes_its_own_size(initial):
    X = ActiveLearner(initial=initial, space=SQUARE).ask(10)
    assert sorted(map(tuple, X.to_numpy()[:9])) == list(product([0, 0.5, 1], repeat=2))


def test_an_initial_design_keeps_to_its_own_space():
    def first_runs(low):
        corner = SobolSampler(space={"b": (0, 0.1), "a": (low, low + 0.1)})
        return ActiveLearner(initial=corner, space=SQUARE).ask(6)

    assert (first_runs(0.5) - [0.55, 0.05]).abs().max(axis=None) <= 0.05
    with pytest.raises(ValueError, match="initial lies outside"):
        first_runs(2)


def test_equal_responses_stop_no_search():
    learner = ActiveLearner(strategy="ei", space=SQUARE, budget=10, min_improvement=0.1)
    assert learner.run(lambda a, b: 0.0).stop_reason_ == "budget"


@pytest.mark.parametrize("degree", [0, 1])
def test_a_smoother_asks_for_no_run_beside_another(degree):
    told = np.array([[0], [0.1], [0.9], [1]])
    learner = ActiveLearner(
        NadarayaWatson(degree=degree), space=[(0, 1)], n_initial=4, random_state=0
    )
    assert pdist(np.vstack([told, learner.tell(told, np.sin(6 * told)).ask(4)])).min() > 0.02
