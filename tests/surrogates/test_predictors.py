"""What every predictor promises, and more for NadarayaWatson, LSSVR and RBFNetwork."""

import importlib
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdoe import (
    LSSVR,
    ActiveLearner,
    AnovaGPRegressor,
    BayesianRegressor,
    Categorical,
    KrigingRegressor,
    MaximinSampler,
    ModelComparison,
    NadarayaWatson,
    NonlinearRegressor,
    ODEModel,
    OptimalSampler,
    RBFNetwork,
    ResponseSurface,
    SensitivitySelector,
    SobolSampler,
    TanhNetwork,
    sobol_indices,
)

MODELS = [NadarayaWatson(), NadarayaWatson(degree=1), LSSVR(), RBFNetwork(), RBFNetwork(12)]


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


def line(X, a, b):
    return a + b * X[:, 0]


def bayesian(func=line):
    priors = dict.fromkeys("ab", stats.norm(0, 10))
    return BayesianRegressor(func, priors, noise=0.04, n_draws=8, tol=0.1, random_state=0)


def rivals(func=line):
    return ModelComparison(
        [("line", NonlinearRegressor(func, [1, 1])), ("bowl", ResponseSurface())]
    )


def each(*models):
    return pytest.mark.parametrize("unfitted", models, ids=lambda model: type(model).__name__)


PROCESSES = [KrigingRegressor(), AnovaGPRegressor()]
BUILT_IN = [*PROCESSES, *MODELS, ResponseSurface(), TanhNetwork(1, n_starts=4, random_state=0)]
EVERY = [*BUILT_IN, NonlinearRegressor(line, [1, 1]), rivals()]
GRID = np.linspace(0, 1, 21)[:, None]


def response(X):
    return np.sin(5 * X[:, 0]) + 2 * (X[:, 1] - 0.3) ** 2


def noisy_runs(n=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 2))
    return X, response(X) + 0.1 * rng.standard_normal(n), rng.random((200, 2))


@parametrize_with_checks(MODELS)
def test_scikit_learn(estimator, check):
    check(estimator)


def test_units_do_not_matter(model):
    X, y, X_test = noisy_runs()
    mean, std = model.fit(X, y).predict(X_test, return_std=True)
    scale, shift = np.array([1e-9, 1e9]), np.array([0, 1e10])
    for unit, origin in [(1e6, 1e9), (1e-6, 0)]:
        model.fit(X * scale + shift, unit * y + origin)
        new_mean, new_std = model.predict(X_test * scale + shift, return_std=True)
        assert_allclose((new_mean - origin) / unit, mean, atol=1e-6)
        assert_allclose(new_std / unit, std, rtol=1e-5)


def test_row_order_and_a_constant_column_do_not_matter(model):
    X, y, X_test = noisy_runs()
    mean = model.fit(X, y).predict(X_test)
    model.fit(np.insert(X, 1, 242.3, axis=1)[::-1], y[::-1])
    assert_allclose(model.predict(np.insert(X_test, 1, 242.3, axis=1)), mean, atol=1e-6)


def test_intervals_cover_and_noise_adds(model):
    X, y, X_test = noisy_runs(150)
    mean, std = model.fit(X, y).predict(X_test, return_std=True)
    assert np.mean(np.abs(mean - response(X_test)) < 1.96 * std) > 0.8
    assert std.mean() < 0.12
    assert np.sqrt(model.noise_) == pytest.approx(0.1, rel=0.3)
    wider = model.predict(X_test, return_std=True, include_noise=True)[1]
    assert_allclose(wider**2 - std**2, model.noise_)


def test_inert_inputs_are_found(model):
    X, X_test = np.split(np.random.default_rng(0).random((400, 12)), [100])
    assert model.fit(X, response(X[:, [3, 8]])).score(X_test, response(X_test[:, [3, 8]])) > 0.95


def test_a_singular_kernel_matrix(model):
    x = np.append(np.linspace(0, 1, 200), [0.5, 0.5, 0.5 + 1e-12])
    mean, std = model.fit(x[:, None], x**2).predict([[0.333]], return_std=True)
    assert mean[0] == pytest.approx(0.333**2, abs=2e-3)
    assert 0 <= std[0] < 0.01


@pytest.mark.parametrize(("X", "y"), [([[1, 2], [2, 2]], [7, 7]), ([[1, 2]], [7])])
def test_degenerate_data_give_the_constant(model, X, y):
    assert_allclose(model.fit(X, y).predict([[0, 0], [1.5, 2]]), 7)
    learner = ActiveLearner(model, space=[(0, 4), (0, 4)], n_initial=len(y), random_state=0)
    assert np.linalg.norm(learner.tell(X, y).ask() - np.array(X), axis=1).min() > 0.9


@pytest.mark.parametrize("unfitted", MODELS, ids=repr)
@given(
    n=st.integers(1, 9), d=st.integers(1, 4), n_levels=st.integers(1, 5), seed=st.integers(0, 99)
)
def test_small_fits_never_fail(unfitted, n, d, n_levels, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(n_levels, size=(n, d)), rng.integers(3, size=n)
    mean, std = clone(unfitted).fit(X, y).predict(X, return_std=True)
    assert np.isfinite(std).all()
    assert (np.abs(mean - 1) < 2).all()


def test_categorical_inputs(model):
    def oracle(x, alloy):
        return np.sin(3 * x) + {"steel": 0, "alu": 2}[alloy]

    space = {"alloy": Categorical(["steel", "alu"]), "x": (0, 1)}
    learner = ActiveLearner(model, space=space, budget=30, batch_size=8, random_state=0).run(oracle)
    rows = pd.DataFrame({"alloy": ["alu", "steel"], "x": [0.5, 0.2]})
    assert_allclose(learner.predict(rows), [oracle(0.5, "alu"), oracle(0.2, "steel")], atol=0.1)


def test_in_a_searched_pipeline(model):
    X, y, X_test = noisy_runs()
    pipeline = make_pipeline(StandardScaler(), model)
    grid = {f"{pipeline.steps[1][0]}__kernel": ["gaussian"]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert_allclose(search.predict(X_test), model.fit(X, y).predict(X_test), atol=1e-6)


def bump(X):
    return np.exp(-20 * ((X - 0.7) ** 2).sum(axis=1))


@pytest.mark.parametrize(
    ("predictor", "truth", "budget"),
    [
        *((model, response, 24) for model in [*MODELS, KrigingRegressor()]),
        (RandomForestRegressor(10), bump, 42),
        (SVR(C=10, epsilon=0.005, gamma=15), bump, 42),
    ],
    ids=lambda value: getattr(value, "__name__", repr(value)),
)
def test_the_best_strategy_learns_faster_than_random_queries(predictor, truth, budget):
    def error(strategy, seed):
        X, X_test = np.split(np.random.default_rng(seed).random((800, 2)), [300])
        learner = ActiveLearner(predictor, strategy, budget=budget, batch_size=6, random_state=seed)
        learner.set_params(initial=SobolSampler()).fit(X, truth(X))
        return np.sqrt(1 - learner.score(X_test, truth(X_test)))

    best, random = (
        np.mean([error(name, seed) for seed in range(5)]) for name in ("auto", "random")
    )
    assert best < 0.85 * random


@each(*EVERY)
def test_eight_points_follow_a_change_of_units(unfitted):
    x = np.linspace(0, 1, 8)[:, None]
    y = np.sin(6 * x[:, 0])
    mean, std = clone(unfitted).fit(x, y).predict(GRID, return_std=True)
    for unit, origin in [(1e6, 1e9), (1e-6, 0)]:
        new = clone(unfitted).fit(x, unit * y + origin).predict(GRID, return_std=True)
        assert_allclose((new[0] - origin) / unit, mean, atol=1e-6)
        assert_allclose(new[1] / unit, std, atol=1e-5 * std.max())


@each(*PROCESSES, AnovaGPRegressor(kernel="gaussian", noise=0), ResponseSurface(), rivals())
def test_nearly_repeated_rows_are_fitted(unfitted):
    x = np.append(np.linspace(0, 1, 200), [0.5, 0.5, 0.5 + 1e-12])
    mean, std = clone(unfitted).fit(x[:, None], x**2).predict(GRID, return_std=True)
    assert_allclose(mean, GRID[:, 0] ** 2, atol=1e-5)
    assert ((std >= 0) & (std < 1e-4)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_inert", [0, 1])
@each(*EVERY, bayesian())
def test_an_exact_line_gives_no_warning(unfitted, n_inert):
    x = np.linspace(0, 1, 30)
    X = np.column_stack([x, np.random.default_rng(0).random((30, n_inert))])
    fitted = clone(unfitted).fit(X, 2 * x + 1)
    mean, std = fitted.predict(np.tile(GRID, 1 + n_inert), return_std=True)
    assert_allclose(mean, 2 * GRID[:, 0] + 1, atol=0.1)
    assert ((std >= 0) & (std < 0.2)).all()


@pytest.mark.parametrize(("X", "y"), [([[1, 2], [2, 2]], [0, 0]), ([[1, 2]], [7])])
@each(*BUILT_IN)
def test_two_zeros_or_one_row_predict_the_constant(unfitted, X, y):
    mean, std = clone(unfitted).fit(X, y).predict([[0, 3], [1.5, 2]], return_std=True)
    assert_allclose(mean, y[0], atol=1e-9)
    assert np.isfinite(std).all()


@pytest.mark.parametrize(("X", "y"), [([[1, 2], [2, 2]], [0, 0]), ([[1, 2]], [7])])
@each(*EVERY, bayesian())
def test_two_zeros_or_one_row_lead_to_a_distant_run(unfitted, X, y):
    learner = ActiveLearner(unfitted, space=[(0, 4)] * 2, n_initial=1, random_state=0)
    assert np.linalg.norm(learner.tell(X, y).ask() - X, axis=1).min() > 1


@each(*PROCESSES, ResponseSurface(1), NonlinearRegressor(line, [1, 1]), bayesian())
def test_a_constant_column_changes_neither_mean_nor_std(unfitted):
    X, y, _ = noisy_runs(25)
    expected = clone(unfitted).fit(X[:, :1], y).predict(GRID, return_std=True)
    wide, wide_grid = (np.insert(rows, 1, 242.3, axis=1) for rows in (X[:, :1], GRID))
    assert_allclose(clone(unfitted).fit(wide, y).predict(wide_grid, return_std=True), expected)


@each(ResponseSurface(1), NonlinearRegressor(line, [1, 1]))
def test_variances_per_row_give_weighted_least_squares_in_any_order(unfitted):
    x, y = np.array([[0.9], [0.1], [0.4], [0.6]]), np.array([1.0, 2.0, 0.5, 3.0])
    y_var = np.array([1e-8, 0.08, 1e-8, 0.08])
    expected = np.polyval(np.polyfit(x[:, 0], y, 1, w=y_var**-0.5), x[:, 0])
    for order in [0, 1, 2, 3], [2, 0, 3, 1]:
        found = clone(unfitted).fit(x[order], y[order], y_var=y_var[order]).predict(x)
        assert_allclose(found, expected, atol=1e-7)
        assert_allclose(found[[0, 2]], y[[0, 2]], atol=1e-5)


@each(*(model for model in [*EVERY, bayesian()] if "noise" in model.get_params()))
def test_a_given_noise_is_what_include_noise_adds(unfitted):
    X, y, X_test = noisy_runs(20)
    fitted = clone(unfitted).set_params(noise=0.04).fit(X, y)
    clean, noisy = (fitted.predict(X_test, True, include_noise=flag)[1] for flag in (False, True))
    assert_allclose(noisy**2 - clean**2, 0.04)


@pytest.mark.parametrize(
    "unfitted", [LSSVR(), RBFNetwork(), RBFNetwork(12), KrigingRegressor("gaussian")], ids=repr
)
def test_a_given_length_scale_is_used_in_any_form(unfitted):
    X, y, X_test = noisy_runs(20)

    def fit(length_scale):
        return clone(unfitted).set_params(length_scale=length_scale).fit(7 * X, y)

    expected = fit(0.5).predict(7 * X_test)
    for given_value in 0.5, [0.5, 0.5], np.array([0.5, 0.5]):
        fitted = fit(given_value)
        assert_allclose(fitted.length_scale_, [0.5, 0.5])
        assert_allclose(fitted.predict(7 * X_test), expected)
    assert not np.allclose(fit(2.0).predict(7 * X_test), expected)
    with pytest.raises(ValueError, match="length_scale"):
        fit([0.5] * 3)


@each(*EVERY, bayesian())
def test_memory_is_flat_in_the_rows_predicted(unfitted):
    X, y, _ = noisy_runs(40)
    fitted, many = clone(unfitted).fit(X, y), np.random.default_rng(1).random((80_000, 2))
    fitted.predict(X, return_std=True)
    peaks = []
    for rows in many[:40_000], many:
        tracemalloc.start()
        fitted.predict(rows, return_std=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert np.diff(peaks) < 8 * 8 * 40_000  # eight floats a row; the covariances would take 40


@each(
    *PROCESSES, LSSVR(), ResponseSurface(), NonlinearRegressor(line, [1, 1]), rivals(), bayesian()
)
def test_a_covariance_too_large_states_its_memory(unfitted):
    fitted = clone(unfitted).fit(GRID, np.sin(3 * GRID[:, 0]))
    with pytest.raises(ValueError, match=r"1,000,000 rows needs [\d,.]+ GB of memory"):
        fitted.predict(np.zeros((1_000_000, 1)), return_cov=True)


@each(*BUILT_IN, NonlinearRegressor(line, [1, 1]))
def test_the_indices_of_a_constant_fit_are_refused(unfitted):
    fitted = clone(unfitted).fit(noisy_runs(100)[0], np.full(100, 192.53))
    with pytest.raises(ValueError, match="output is constant"):
        sobol_indices(fitted, [(0, 1)] * 2, n_samples=64, random_state=0)


USER_MODULE = """
def line(X, a, b):
    return a + b * X[:, 0]

def rate(t, x, k, inflow):
    return [inflow - k * x[0]]

def outputs(fitted, X):
    if hasattr(fitted, "transform"):
        return fitted.transform(X)
    if hasattr(fitted, "fit"):
        return fitted.predict(X, return_std=True)
    return fitted.mean(X), fitted.variance(X)
"""


def test_pickles_load_in_a_new_process(tmp_path, monkeypatch):
    (tmp_path / "user_functions.py").write_text(USER_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    user = importlib.import_module("user_functions")
    X, y, X_test = noisy_runs(20)
    unfitted = [
        *BUILT_IN,
        NonlinearRegressor(user.line, [1, 1]),
        NonlinearRegressor(ODEModel(user.rate, [1.0]), [1]),
        bayesian(user.line),
        rivals(user.line),
        ActiveLearner(budget=8, random_state=0),
        SensitivitySelector(ResponseSurface(), n_samples=64, random_state=0),
    ]
    fitted = [clone(model).fit(X, y) for model in unfitted]
    fitted += [model.posterior() for model in fitted if hasattr(model, "posterior")]
    samplers = [SobolSampler(8), MaximinSampler(8), OptimalSampler(ResponseSurface(1), 4)]
    fitted += [sampler.set_params(random_state=0).fit(X) for sampler in samplers]
    results = [user.outputs(model, X_test) for model in fitted]
    script = (
        "import numpy, pickle, sys, user_functions as user\n"
        "models, X, results = pickle.load(sys.stdin.buffer)\n"
        "for model, result in zip(models, results):\n"
        "    numpy.testing.assert_allclose(user.outputs(model, X), result, err_msg=repr(model))"
    )
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(tmp_path)!r})\n{script}"]
    done = subprocess.run(command, input=pickle.dumps((fitted, X_test, results)), check=False)
    assert done.returncode == 0


@each(KrigingRegressor(), AnovaGPRegressor())
def test_an_update_without_the_old_runs_is_refused(unfitted):
    X, y, _ = noisy_runs(20)
    with pytest.raises(ValueError, match="old and new"):
        clone(unfitted).fit(X[:10], y[:10]).updated(X[10:], y[10:])


def test_a_posterior_refuses_a_covariance_too_large():
    X, y, _ = noisy_runs(10)
    with pytest.raises(ValueError, match="GB of memory"):
        LSSVR().fit(X, y).posterior().cov(np.tile(X, (100_000, 1)))


def test_a_constant_column_costs_no_degree_of_freedom():
    X, y, _ = noisy_runs(25)
    narrow, wide = X[:, :1], np.insert(X[:, :1], 1, 242.3, axis=1)
    assert TanhNetwork(1, random_state=0).fit(wide, y).dof_ == 25 - 4
    rivals = ModelComparison([("line", ResponseSurface(1)), ("bend", ResponseSurface(2))])
    assert_allclose(rivals.fit(wide, y).probabilities_, rivals.fit(narrow, y).probabilities_)


@pytest.mark.parametrize(
    "model", [KrigingRegressor(), KrigingRegressor("matern52"), LSSVR(), NadarayaWatson()], ids=repr
)
@pytest.mark.parametrize("n", [150, 900])
@pytest.mark.parametrize("layout", ["far row", "clusters"])
def test_an_input_whose_range_is_nearly_empty_is_still_resolved(model, n, layout):
    rng = np.random.default_rng(n)
    U = rng.random((n + 200, 2))
    X, truth = U.copy(), np.sin(5 * U[:, 0]) + U[:, 1] ** 2
    if layout == "far row":
        X[0, 0] = 1e4
    else:
        X[:, 0] += 1e3 * rng.integers(3, size=len(X))
    y = truth[:n] + rng.normal(0, 0.05, n)
    assert clone(model).fit(X[:n], y).score(X[n:], truth[n:]) > 0.9
