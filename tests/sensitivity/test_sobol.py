import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdoe import (
    LSSVR,
    ActiveLearner,
    Categorical,
    Constraint,
    Integer,
    KrigingRegressor,
    LatinHypercubeSampler,
    NonlinearRegressor,
    Real,
    ResponseSurface,
    Space,
    sobol_indices,
)
from skdoe.datasets import ishigami, sobol_g
from skdoe.sensitivity.paths import error_paths
from skdoe.sensitivity.pick_freeze import group_masks, pick_freeze

KINDS = ["first", "total"]
SQUARE = {"a": (0, 1), "b": (0, 1)}


def holds(table, truth):
    return [(table[f"{k}_low"] <= truth[k]) & (truth[k] <= table[f"{k}_high"]) for k in KINDS]


@pytest.mark.parametrize("function", [ishigami, sobol_g])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1e200, 0), (1, 1e9)])
def test_known_indices_in_any_units(function, scale, offset):
    table = sobol_indices(lambda X: scale * function(X) + offset, function.space, random_state=0)
    assert_allclose(table[KINDS], function.sobol, atol=0.005)


def test_intervals_of_a_function_hold_the_truth():
    tables = [
        sobol_indices(ishigami, ishigami.space, n_samples=512, random_state=seed)
        for seed in range(40)
    ]
    assert np.mean([holds(table, ishigami.sobol) for table in tables]) > 0.9
    assert np.mean([table["total_high"] - table["total_low"] for table in tables]) < 0.15


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=6).filter(any))
def test_linear_function_shares_out_its_squared_slopes(slopes):
    table = sobol_indices(
        lambda X: X @ slopes, [(0, 1)] * len(slopes), n_samples=2000, random_state=0
    )
    for kind in KINDS:
        assert_allclose(table[kind], np.square(slopes) / np.dot(slopes, slopes), atol=0.01)
    assert table.attrs["variance"] == pytest.approx(np.dot(slopes, slopes) / 12, rel=0.01)


def test_every_kind_of_factor():
    space = {
        "a": stats.norm(1, 2),
        "k": Real(1, np.e**2, log=True),
        "n": Integer(1, 4),
        "c": Categorical(["p", "q", "r"]),
    }
    table = sobol_indices(
        lambda X: X["a"] + 3 * np.log(X["k"]) + X["n"] + 3 * (X["c"] == "q"), space, random_state=0
    )
    assert_allclose(table["first"], np.array([4, 3, 1.25, 2]) / 10.25, atol=0.003)


@pytest.mark.parametrize(
    ("groups", "name"), [({"pair": ["x1", "x3"]}, "pair"), ([("x1", "x3"), "x2"], "x1+x3")]
)
def test_group_holds_its_interactions(groups, name):
    table = sobol_indices(ishigami, ishigami.space, groups=groups, random_state=0)
    assert list(table.index) == [name, "x2"]
    assert_allclose(table[KINDS], [[0.5576] * 2, [0.4424] * 2], atol=0.01)


@pytest.mark.parametrize(
    ("constraint", "variance"),
    [
        (Constraint({"a": 1, "b": 1}, high=1), 1 / 18),
        (Constraint({"a": 1, "b": 1}, low=1, high=1), 1 / 12),
        (lambda X: X["a"] + X["b"] <= 1, 1 / 18),
    ],
)
def test_constrained_inputs_need_a_group(constraint, variance):
    space = Space(SQUARE | {"c": (0, 1)}, [constraint])

    def function(X):
        assert space.contains(X).all()
        return X["a"] + X["c"]

    for groups in (None, {"apart": ["a", "c"]}):
        with pytest.raises(ValueError, match="groups"):
            sobol_indices(function, space, groups=groups)
    table = sobol_indices(function, space, groups={"mix": ["a", "b"]}, random_state=0)
    assert_allclose(table.loc["mix", KINDS], variance / (variance + 1 / 12), atol=0.03)


def test_function_may_overwrite_its_rows():
    def careless(X):
        X[:, 0] += X[:, 1]
        return X[:, 0]

    assert_allclose(sobol_indices(careless, [(0, 1)] * 2, random_state=0)[KINDS], 0.5, atol=0.01)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda X: np.full(len(X), 192.53), {}, "output is constant"),
        (lambda X: X["a"] + 192.53 - X["a"], {}, "output is constant"),
        (lambda X: X["a"].where(X["a"] < 0.75), {"n_samples": 64}, "64 of 256 evaluations"),
        (lambda X: X, {}, "one output at a time"),
        (lambda X: 1j * X["a"], {}, "real"),
        (np.sum, {"groups": {"g": ["a", "z"]}}, "lists of the inputs"),
        (np.sum, {"groups": {"b": ["a"]}}, "share a name"),
        (np.sum, {"n_samples": 4}, "n_samples"),
        (np.sum, {"n_samples": 2**40}, "GB"),
        (np.sum, {"level": 95}, "level"),
    ],
)
def test_bad_input_is_named(function, options, message):
    with pytest.raises(ValueError, match=message):
        sobol_indices(function, SQUARE, **options)


def test_model_must_be_fitted_on_the_inputs_of_the_space():
    with pytest.raises(NotFittedError):
        sobol_indices(KrigingRegressor(), SQUARE)
    with pytest.raises(ValueError, match="one factor for each"):
        sobol_indices(LinearRegression().fit(np.eye(3), np.arange(3)), SQUARE)
    with pytest.raises(TypeError, match="function of rows"):
        sobol_indices(np.eye(3), SQUARE)


@pytest.mark.parametrize(
    ("model", "has_posterior"),
    [
        (LinearRegression(), False),
        (RandomForestRegressor(20, random_state=0), False),
        (make_pipeline(StandardScaler(), KrigingRegressor("matern52")), True),
        (ActiveLearner(KrigingRegressor("matern52"), budget=8, random_state=0), True),
        (ActiveLearner(LinearRegression(), "random", budget=8, random_state=0), False),
    ],
)
@pytest.mark.parametrize(("as_frame", "is_named"), [(True, True), (True, False), (False, True)])
def test_any_regressor_on_arrays_or_frames(model, has_posterior, as_frame, is_named):
    X = LatinHypercubeSampler(100, space=SQUARE, random_state=0).sample()
    y = 3 * X["a"] - 4 * X["b"]
    model.fit(X[["b", "a"]] if as_frame else X.to_numpy(), y)
    table = sobol_indices(
        model, SQUARE if is_named else [(0, 1)] * 2, n_samples=256, random_state=0
    )
    assert_allclose(table.loc[["a", "b"], "total"], [0.36, 0.64], atol=0.06)
    assert table.attrs["includes_model_error"] == has_posterior


def test_learner_that_ran_a_simulator():
    learner = ActiveLearner(space=SQUARE, budget=10, random_state=0).run(lambda a, b: 3 * a - 4 * b)
    tables = [sobol_indices(learner, SQUARE, random_state=0) for _ in range(2)]
    assert_allclose(tables[0]["first"], [0.36, 0.64], atol=0.005)
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize(("n_runs", "tolerance"), [(60, 0.2), (100, 0.02)])
def test_intervals_of_a_surrogate_hold_the_truth(n_runs, tolerance):
    held = []
    for seed in range(6):
        X = LatinHypercubeSampler(n_runs, space=ishigami.space, random_state=seed).sample()
        model = KrigingRegressor().fit(X, ishigami(X))
        table = sobol_indices(model, ishigami.space, random_state=seed)
        assert_allclose(table[KINDS], ishigami.sobol, atol=tolerance)
        held.append(holds(table, ishigami.sobol))
    assert np.mean(held) >= 0.85


def test_model_margin_matches_draws_of_a_linear_fit():
    rng = np.random.default_rng(0)
    X = rng.random((40, 2))
    y = X @ [3, -4] + 0.5 * rng.normal(size=40)
    F = np.column_stack([X, np.ones(40)])
    beta, rss = np.linalg.lstsq(F, y)[:2]
    a, b, _ = rng.multivariate_normal(beta, rss / 37 * np.linalg.inv(F.T @ F), 20_000).T ** 2
    first = sobol_indices(ResponseSurface(1).fit(X, y), [(0, 1)] * 2, random_state=0).iloc[0]
    expected = 1.4 * np.quantile(np.abs(a / (a + b) - first["first"]), 0.95)
    assert first["first_high"] - first["first"] == pytest.approx(expected, rel=0.2)


def test_paths_have_the_posterior_covariance_within_a_row():
    rng, space = np.random.default_rng(0), Space([(0, 1)] * 4)
    X = rng.random((20, 4))
    posterior = KrigingRegressor("matern32", length_scale=0.3).fit(X, X[:, 0]).posterior()
    design = pick_freeze(space, group_masks(None, space.labels), 512, rng)
    paths = error_paths(posterior, design, space.decode, 40, 8000, rng)
    cov = posterior.cov(np.array([design.sheet(k)[39] for k in range(6)]))
    assert_allclose(np.cov(paths[:, 39]), cov, atol=0.05 * cov.max())


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    "model",
    [KrigingRegressor("matern52"), make_pipeline(StandardScaler(), LSSVR()), ResponseSurface(1)],
)
def test_an_input_that_no_run_varied_may_have_any_index(model, is_named):
    X = pd.DataFrame({"held": 0.5, "a": np.linspace(0, 1, 8)})
    model.fit(X if is_named else X.to_numpy(), X.a + X.held)
    space = dict.fromkeys(["a", "held"] if is_named else X, (0, 1))
    table = sobol_indices(model, space, n_samples=256, random_state=0)
    assert table.loc["held"].tolist() == [0, 0, 1, 0, 0, 1]
    assert table.loc["a", "total_low"] > 0.8


def test_a_learner_s_unvaried_input_is_found_by_name():
    X = pd.DataFrame(np.random.default_rng(0).random((20, 3)), columns=list("abc")).assign(b=0.5)
    learner = ActiveLearner(space=dict.fromkeys("abc", (0, 1))).tell(X, X.a + X.c)
    table = sobol_indices(learner, dict.fromkeys("bca", (0, 1)), n_samples=256, random_state=0)
    assert table["total_high"].eq(1).to_dict() == {"a": False, "b": True, "c": False}


@pytest.mark.parametrize(("run", "asked"), [("u", "uvw"), ("uv", "uvw"), ("uv", "uv")])
def test_a_level_that_no_run_had_may_have_any_effect(run, asked):
    levels = pd.Categorical(np.resize(list(run), 12), list("uvw"))
    X = pd.DataFrame({"a": np.linspace(0, 1, 12), "b": levels})
    model = KrigingRegressor("matern52").fit(X, X.a)
    table = sobol_indices(model, {"a": (0, 1), "b": Categorical(list(asked))}, n_samples=256)
    assert table.loc["b", "total_high"] == pytest.approx(float(run != asked), abs=0.01)


def test_a_formula_knows_the_effect_of_an_input_that_no_run_varied():
    X = np.column_stack([np.linspace(0, 1, 8), np.full(8, 0.5)])
    model = NonlinearRegressor(lambda X, k: k * X.sum(axis=1), [1]).fit(X, 2 * X.sum(axis=1))
    table = sobol_indices(model, [(0, 1)] * 2, random_state=0)
    assert_allclose(table, 0.5, atol=0.01)
