import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import roots_sh_legendre
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdoe import (
    ActiveLearner,
    AnovaGPRegressor,
    Categorical,
    Constraint,
    Integer,
    KrigingRegressor,
    LatinHypercubeSampler,
    Real,
    Space,
)
from skdoe.datasets import borehole, ishigami, sobol_g

CUBE = [(0, 1)] * 3


def design(n, space, seed=0):
    return LatinHypercubeSampler(n, space=space, random_state=seed).sample()


def curved(X):
    return np.sin(4 * X[:, 0]) + X[:, 0] * X[:, 1] ** 2 + np.exp(X.prod(axis=1))


def coverage(model, X, truth):
    mean, std = model.predict(X, return_std=True)
    return np.mean(np.abs(mean - truth) <= 1.96 * std)


@pytest.fixture(scope="module", params=["auto", "matern52"])
def full(request):
    X = design(60, CUBE)
    return AnovaGPRegressor(None, kernel=request.param, space=CUBE).fit(X, curved(X))


@parametrize_with_checks([AnovaGPRegressor(kernel="matern52")])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_effects_are_the_functional_anova_of_the_prediction(full):
    nodes, masses = roots_sh_legendre(20)
    grid = np.stack(np.meshgrid(nodes, nodes, nodes, indexing="ij"), axis=-1).reshape(-1, 3)
    weights = np.einsum("i,j,k->ijk", masses, masses, masses).ravel()
    effects = np.array([full.predict_effect(grid, term) for term in full.terms_])
    assert_allclose(full.intercept_ + effects.sum(axis=0), full.predict(grid), atol=1e-6)
    assert_allclose(full.predict_effect(grid[:2], ()), full.intercept_)
    for term, effect in zip(full.terms_, effects, strict=True):
        for j in term:
            assert_allclose(np.moveaxis(effect.reshape(20, 20, 20), j, -1) @ masses, 0, atol=2e-5)
    products = (effects * weights) @ effects.T
    indices = [full.sobol_indices_[term] for term in full.terms_]
    assert_allclose(products / np.trace(products), np.diag(indices), atol=2e-5)


def test_effect_has_honest_uncertainty_and_paths():
    X, rng = design(80, CUBE), np.random.default_rng(0)
    y = np.sin(2 * np.pi * X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=80)
    model, line = AnovaGPRegressor(space=CUBE).fit(X, y), np.linspace([0] * 3, [1] * 3, 201)
    mean, std = model.predict_effect(line, 0, return_std=True)
    assert np.mean(np.abs(mean - np.sin(2 * np.pi * line[:, 0])) < 2 * std) > 0.85
    assert std.mean() < 0.12
    assert 0.02 < model.noise_ < 0.08
    paths = model.sample_effect(line, 0, 2000, random_state=0)
    assert_allclose(paths.std(axis=1), std, rtol=0.1)
    assert_allclose(np.trapezoid(paths, line[:, 0], axis=0), 0, atol=1e-3)


def test_ishigami_gets_its_own_terms_among_inert_inputs():
    X = design(150, {f"x{j}": (-np.pi, np.pi) for j in range(1, 7)})
    model = AnovaGPRegressor().fit(X, ishigami(X))
    indices = model.sobol_indices_
    assert set(indices.index[indices > 1e-4]) == {("x1",), ("x2",), ("x1", "x3")}
    assert len(model.terms_) == len(model.variances_) <= 8
    assert_allclose(indices.iloc[:3], ishigami.sobol["first"], atol=0.01)
    assert_allclose(model.total_indices_.iloc[:3], ishigami.sobol["total"], atol=0.01)


def test_g_function_indices_and_hierarchy():
    X = design(200, sobol_g.space)
    model = AnovaGPRegressor(None, space=sobol_g.space).fit(X, sobol_g(X))
    assert_allclose(model.sobol_indices_.iloc[:8], sobol_g.sobol["first"], atol=0.02)
    assert_allclose(model.total_indices_, sobol_g.sobol["total"], atol=0.02)
    for term in model.terms_[8:]:
        assert set(combinations(term, len(term) - 1)) <= set(model.terms_)


def test_interaction_with_no_main_effect_is_found_in_twenty_inputs():
    X = np.random.default_rng(0).uniform(-1, 1, (120, 20))
    model = AnovaGPRegressor(None, kernel="gaussian", space=[(-1, 1)] * 20)
    assert model.fit(X, X[:, [2, 7, 11]].prod(axis=1)).sobol_indices_[(2, 7, 11)] > 0.99


def test_additive_model_reports_and_covers_what_it_leaves_out():
    X, test = design(50, CUBE), design(500, CUBE, seed=1)
    model = AnovaGPRegressor(1, space=CUBE).fit(X, X[:, 0] * X[:, 1])
    assert_allclose(model.predict(test), (test[:, 0] + test[:, 1]) / 2 - 0.25, atol=1e-3)
    assert model.lack_of_fit_ == pytest.approx(1 / 144, rel=0.4)
    assert coverage(model, test, test[:, 0] * test[:, 1]) > 0.85
    posterior = model.posterior()
    assert_allclose(posterior.cov(test[:9]).diagonal(), posterior.variance(test[:9]))


@pytest.mark.parametrize("max_order", [2, None])
def test_intervals_are_calibrated_on_a_simulator(max_order):
    X, test = design(80, borehole.space), design(500, borehole.space, seed=1)
    model = AnovaGPRegressor(max_order).fit(X, borehole(X))
    mean, std = model.predict(test, return_std=True)
    assert coverage(model, test, borehole(test)) > 0.85
    assert np.mean(std**2) < 9 * np.mean((mean - borehole(test)) ** 2)


@pytest.mark.parametrize("seed", range(3))
def test_dependent_inputs_lose_nothing_to_the_cut(seed):
    X = np.random.default_rng(seed).dirichlet(np.ones(4), 300)
    y = np.sin(2 * X[:, 0]) + 3 * X[:, 1] * X[:, 2] + X[:, 3] ** 2
    assert AnovaGPRegressor().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.999


def test_indices_follow_the_laws_of_a_space():
    space = Space(
        {
            "a": stats.norm(1, 2),
            "k": Real(1, np.e**2, log=True),
            "n": Integer(1, 4),
            "c": Categorical(["p", "q", "r"]),
        }
    )
    X = design(90, space)[["c", "a", "n", "k"]]
    y = X["a"] + 3 * np.log(X["k"]) + X["n"] + 3 * (X["c"] == "q")
    variances = np.array([2, 4, 1.25, 3])
    model = AnovaGPRegressor(space=space).fit(X, y)
    assert_allclose(model.sobol_indices_.iloc[:4], variances / variances.sum(), atol=2e-3)
    assert model.intercept_ == pytest.approx(7.5, abs=5e-3)


@pytest.mark.parametrize(("law", "n"), [("empirical", 50), ("auto", 50), ("empirical", 700)])
def test_effects_are_centred_on_skewed_data(law, n):
    X = np.random.default_rng(0).lognormal(size=(n, 2))
    model = AnovaGPRegressor(law=law, kernel="matern52").fit(X, np.log(X).sum(axis=1))
    centred = np.log(X[:, 0]) - np.log(X[:, 0]).mean()
    assert_allclose(model.predict_effect(X, 0), centred, atol=0.01)


def test_uniform_law_is_on_the_range_of_the_data():
    X = np.linspace(0, 1, 30)[:, None] ** 3
    assert AnovaGPRegressor(law="uniform").fit(X, X[:, 0]).intercept_ == pytest.approx(0.5, 1e-4)


def test_units_and_constant_columns_do_not_matter():
    X, test = design(25, CUBE), design(20, CUBE, seed=1)

    def moved(A):
        return np.insert(A * [1e-9, 1e9, 1] + [0, 0, 100], 1, 242.3, axis=1)

    mean, std = AnovaGPRegressor().fit(X, curved(X)).predict(test, return_std=True)
    other = AnovaGPRegressor().fit(moved(X), 1e6 * curved(X) + 1e9)
    other_mean, other_std = other.predict(moved(test), return_std=True)
    assert_allclose((other_mean - 1e9) / 1e6, mean, atol=1e-5)
    assert_allclose(other_std / 1e6, std, rtol=1e-2)
    assert other.sobol_indices_[(1,)] == 0
    assert not other.predict_effect(moved(test), 1).any()


def test_given_noise_is_what_a_new_run_adds():
    X = design(30, CUBE)
    model = AnovaGPRegressor(noise=0.04).fit(X, curved(X))
    stds = [model.predict(X, return_std=True, include_noise=flag)[1] for flag in (False, True)]
    assert_allclose(stds[1] ** 2 - stds[0] ** 2, 0.04)
    assert_allclose(AnovaGPRegressor(3, noise=0).fit(X, curved(X)).predict(X), curved(X), atol=1e-3)


@pytest.mark.parametrize(
    ("X", "y"), [([[1, 2], [2, 2]], [3, 3]), ([[1, 2]], [3]), ([[1, 2], [1, 2]], [2, 4])]
)
def test_degenerate_data_predict_the_constant_and_have_no_indices(X, y):
    model = AnovaGPRegressor().fit(X, y)
    mean, std = model.predict([[5, 0]], return_std=True)
    assert_allclose(mean, 3)
    assert np.isfinite(std).all()
    with pytest.raises(ValueError, match="constant"):
        _ = model.sobol_indices_
    assert "intercept_" in dir(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_order": 0}, "max_order"),
        ({"kernel": "cubic"}, "kernel"),
        ({"noise": -1}, "noise"),
        ({"law": "normal"}, "law"),
        ({"law": "uniform", "space": CUBE}, "not both"),
        ({"space": CUBE[:2]}, "one factor for each"),
        ({"space": Space(CUBE, [Constraint(high=1)])}, "independent"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        AnovaGPRegressor(**options).fit(np.eye(3), np.arange(3))


def test_bad_terms_and_sizes_are_named(full):
    with pytest.raises(ValueError, match=r"must be among .* got 'z'"):
        full.predict_effect(np.eye(3), "z")
    with pytest.raises(ValueError, match="once"):
        full.predict_effect(np.eye(3), (1, 1))
    with pytest.raises(ValueError, match="GB"):
        AnovaGPRegressor().fit(np.arange(1e6)[:, None], np.arange(1e6))


def test_update_conditions_on_new_runs_and_leaves_the_original(full):
    X = np.vstack([design(60, CUBE), [[1, 1, 1]]])
    before = pickle.loads(pickle.dumps(full)).predict(X, return_std=True)
    mean, std = full.updated(X, curved(X), n_steps=1).predict(X, return_std=True)
    assert_allclose(mean, curved(X), atol=1e-3)
    assert std[-1] < before[1][-1] / 3
    assert_allclose(full.predict(X), before[0])


def test_learner_and_search_use_it():
    learner = ActiveLearner(AnovaGPRegressor(), space=CUBE[:2], budget=22, random_state=0)
    learner.run(lambda x: np.sin(4 * x[0]) + x[0] * x[1])
    X = design(30, CUBE[:2])
    y = np.sin(4 * X[:, 0]) + X[:, 0] * X[:, 1]
    assert learner.score(X, y) > 0.9999
    pipeline = make_pipeline(StandardScaler(), AnovaGPRegressor())
    search = GridSearchCV(pipeline, {"anovagpregressor__max_order": [1, 2]}, cv=2).fit(X, y)
    assert search.best_params_ == {"anovagpregressor__max_order": 2}


def test_ahead_of_matern_kriging_on_marthe(data_dir):
    table = pd.read_csv(data_dir / "marthe.csv")
    X, y = table.iloc[:, :20], table["p102K"]
    anova, kriging = (
        model.fit(X[:200], y[:200]).score(X[200:], y[200:])
        for model in (AnovaGPRegressor(), KrigingRegressor("matern52"))
    )
    assert anova > kriging


@pytest.mark.parametrize("seed", range(4))
def test_a_season_on_a_strong_trend_is_not_taken_for_noise(seed):
    years = np.arange(240)[:, None] / 12
    truth = 2 * years[:, 0] + 3 * np.sin(2 * np.pi * years[:, 0])
    model = AnovaGPRegressor().fit(years, truth + np.random.default_rng(seed).normal(0, 0.3, 240))
    assert np.std(model.predict(years) - truth) < 0.3
