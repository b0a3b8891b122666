"""LSSVR and RBFNetwork."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from skdoe import LSSVR, ActiveLearner, GridSampler, OptimalSampler, RBFNetwork, SobolSampler
from skdoe.surrogates.ridge.path import RidgePath

NODES = np.linspace(0, 1, 4)[:, None]


def runs(n=40, d=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, 3 + np.sin(5 * X[:, 0]) + 0.1 * rng.standard_normal(n), rng.random((30, d))


def gaussian(A, B, width):
    return np.exp(-0.5 * cdist(A / width, B / width, "sqeuclidean"))


def test_without_an_intercept_it_is_kernel_ridge():
    X, y, X_test = runs()
    X[:5], weights = X[5:10], np.linspace(0, 3, 40)
    model = LSSVR(50, length_scale=0.3, fit_intercept=False).fit(X, y, weights)
    peer = KernelRidge(alpha=1 / 50, kernel="rbf", gamma=0.5 / 0.3**2).fit(X, y, weights)
    assert_allclose(model.predict(X_test), peer.predict(X_test))


def test_the_coefficients_solve_the_dual_system():
    X, y, _ = runs()
    model = LSSVR().fit(X, y)
    a, omega = model.dual_coef_, gaussian(X, model.support_vectors_, model.length_scale_)
    own = (X[:, None] == model.support_vectors_).all(axis=2)
    assert_allclose((omega + own / model.C_) @ a + model.intercept_, y)
    assert abs(a.sum()) < 1e-9 * np.abs(a).sum()


def test_the_posterior_is_that_of_a_gaussian_process():
    X, y, X_test = runs()
    model = LSSVR(50, kernel="matern52", length_scale=0.3, fit_intercept=False).fit(X, y)
    peer = GaussianProcessRegressor(Matern(0.3, nu=2.5), alpha=1 / 50, optimizer=None).fit(X, y)
    expected = 50 * model.noise_ * peer.predict(X_test, return_cov=True)[1]
    assert_allclose(model.posterior().cov(X_test), expected, atol=1e-9)


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_nodes_at_the_data_equal_scipy(alpha):
    X, y, X_test = runs()
    model = RBFNetwork(length_scale=0.1, alpha=alpha).fit(X, y)
    peer = RBFInterpolator(
        X, y, kernel="gaussian", epsilon=0.5**0.5 / 0.1, smoothing=alpha, degree=0
    )
    assert_allclose(model.predict(X_test), peer(X_test))


@given(
    n=st.integers(3, 12),
    has_constant=st.booleans(),
    is_kernel=st.booleans(),
    seed=st.integers(0, 99),
)
def test_closed_form_leave_one_out_equals_refitting(n, has_constant, is_kernel, seed):
    rng = np.random.default_rng(seed)
    features, y, roots = rng.normal(size=(n, 6)), rng.normal(size=n), rng.uniform(0.5, 2, n)
    scaled, constant = roots[:, None] * features, roots if has_constant else None
    if is_kernel:
        path = RidgePath.of_kernel(scaled @ scaled.T, constant, roots * y)
    else:
        path = RidgePath.of_features(scaled, constant, roots * y)
    for alpha, misses in zip([0.01, 3], path.left_out(np.array([0.01, 3]))[0], strict=True):
        others = np.arange(n) != (i := seed % n)
        peer = Ridge(alpha, fit_intercept=has_constant)
        peer.fit(features[others], y[others], roots[others] ** 2)
        assert misses[i] / roots[i] == pytest.approx(y[i] - peer.predict(features[[i]])[0])


@pytest.mark.parametrize("n", [60, 400])
def test_c_has_nearly_the_least_leave_one_out_error(n):
    X, y, _ = runs(n)
    model = LSSVR(length_scale=0.3, fit_intercept=False).fit(X, y)

    def error(C):
        inverse = np.linalg.inv(gaussian(X, X, 0.3) + np.eye(n) / C)
        return np.sqrt(np.mean((inverse @ y / inverse.diagonal()) ** 2))

    assert error(model.C_) < 1.03 * min(map(error, np.geomspace(1, 1e6, 13)))


@pytest.mark.parametrize("model", [LSSVR(), RBFNetwork(6), RBFNetwork(30)], ids=repr)
def test_a_weight_equals_a_repeat(model):
    X, y, X_test = runs()
    X[:5], counts = X[5:10], np.random.default_rng(0).integers(4, size=40)
    weighed = clone(model).fit(X, y, counts).predict(X_test, return_std=True)
    repeated = (
        clone(model).fit(X.repeat(counts, 0), y.repeat(counts)).predict(X_test, return_std=True)
    )
    assert_allclose(weighed, repeated, rtol=1e-6)


@pytest.mark.parametrize("model", [LSSVR(), RBFNetwork(8)], ids=repr)
def test_outliers_of_little_weight_do_not_mislead_the_tuning(model):
    X, y, X_test = runs(80)
    y[:8] += 100
    model = clone(model).fit(X, y, np.where(np.arange(80) < 8, 1e-3, 1e3))
    assert_allclose(model.predict(X_test), 3 + np.sin(5 * X_test[:, 0]), atol=0.15)


@pytest.mark.parametrize("alpha", ["auto", 0.5])
@pytest.mark.parametrize("n", [30, 70_000])
def test_fixed_nodes_are_least_squares(n, alpha):
    X, y, X_test = runs(n, 1)
    model = RBFNetwork(NODES, length_scale=0.3, alpha=alpha).fit(X, y)
    J, J_test = (np.insert(gaussian(A, NODES, 0.3), 0, 1, axis=1) for A in (X, X_test))
    inverse = np.linalg.inv(J.T @ J + np.diag([0, 1, 1, 1, 1]) * (alpha != "auto" and alpha))
    theta = inverse @ J.T @ y
    noise = np.sum((y - J @ theta) ** 2) / (n - np.trace(inverse @ J.T @ J))
    mean, cov = model.predict(X_test, return_cov=True)
    assert_allclose(model.jacobian(X_test), J_test)
    assert_allclose([model.intercept_, *model.coef_], theta)
    assert_allclose(mean, J_test @ theta)
    assert_allclose(cov, noise * J_test @ inverse @ J_test.T, atol=1e-12)


def test_a_million_rows_are_taken_in_blocks():
    X, y, X_test = runs(1_000_000)
    RBFNetwork(30).fit(X[:200], y[:200])
    tracemalloc.start()
    model = RBFNetwork(30).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 8 * len(X) * 30  # half of the basis
    assert_allclose(model.predict(X_test), 3 + np.sin(5 * X_test[:, 0]), atol=0.01)


@pytest.mark.parametrize("model", [LSSVR(), RBFNetwork()], ids=repr)
def test_too_many_rows_are_refused_with_a_remedy(model):
    with pytest.raises(ValueError, match=r"GB of memory.*NadarayaWatson"):
        model.fit(*runs(300_000, 1)[:2])


def test_samplers_and_frames_give_nodes():
    X, y, _ = runs()
    X = pd.DataFrame(X, columns=["a", "b"])
    on_box = RBFNetwork(GridSampler(9)).fit(X, y).centers_
    assert len(on_box) == 9
    assert ((on_box >= X.min().to_numpy()) & (on_box <= X.max().to_numpy())).all()
    sampler = SobolSampler(8, space={"b": (0, 1), "a": (-1, 2)}, random_state=3)
    for centers in (sampler, sampler.sample()):
        assert_allclose(RBFNetwork(centers).fit(X, y).centers_, sampler.sample()[["a", "b"]])


def test_the_unfitted_basis_does_not_depend_on_the_rows():
    model, X = RBFNetwork(NODES), np.array([[0.1], [0.7], [3.0]])
    assert_allclose(np.vstack([model.jacobian(row[None]) for row in X]), model.jacobian(X))
    assert_allclose(model.jacobian(X)[:, 1:], gaussian(X, NODES, 1 / 3))
    assert model.get_n_params([(0, 1)]) == 5
    assert not hasattr(RBFNetwork(), "jacobian")
    with pytest.raises(ValueError, match="Fit first"):
        RBFNetwork(4).jacobian(X)


@pytest.mark.parametrize("centers", [NODES, 4])
def test_an_optimal_design_meets_the_equivalence_theorem(centers):
    model = RBFNetwork(centers, length_scale=0.3)
    design = OptimalSampler(model, space=[(0, 1)], random_state=0).sample(5)
    model.fit(design, np.sin(3 * design[:, 0]))
    J, everywhere = model.jacobian(design), model.jacobian(np.linspace(0, 1, 200)[:, None])
    assert ((everywhere @ np.linalg.inv(J)) ** 2).sum(axis=1).max() < 1.01


def test_d_optimal_learning_gains_information():
    model, rng = RBFNetwork(NODES, length_scale=0.3), np.random.default_rng(0)

    def log_det(strategy):
        learner = ActiveLearner(model, strategy, space=[(0, 1)], budget=20, random_state=0)
        runs = learner.run(lambda x: np.sin(3 * x[0]) + 0.1 * rng.standard_normal()).runs_
        J = model.jacobian(runs.iloc[:, :1].to_numpy())
        return np.linalg.slogdet(J.T @ J)[1]

    assert log_det("d_optimal") > log_det("random") + 1


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (LSSVR, "C", 0),
        (LSSVR, "C", "cv"),
        (LSSVR, "length_scale", [1, 2, 3]),
        (LSSVR, "kernel", "rbf"),
        (RBFNetwork, "alpha", -1),
        (RBFNetwork, "centers", 0),
        (RBFNetwork, "centers", "many"),
        (RBFNetwork, "centers", 10**6),
        (RBFNetwork, "centers", NODES),
    ],
)
def test_bad_options_are_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(*runs()[:2])
