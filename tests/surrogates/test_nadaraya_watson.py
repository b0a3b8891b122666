import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.nonparametric.kernel_regression import KernelReg

from skdoe import NadarayaWatson
from skdoe.surrogates.smoothing.bandwidths import Smoother, Trial

KERNELS = ["gaussian", "epanechnikov", "biweight", "triweight"]


def runs(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, np.sin(6 * X[:, 0]) + X[:, -1] + 0.1 * rng.standard_normal(n), rng.random((20, d))


@pytest.mark.filterwarnings("ignore:.*entropy initialized:FutureWarning")
@pytest.mark.parametrize(("degree", "kind"), [(0, "lc"), (1, "ll")])
def test_equals_kernel_reg(degree, kind):
    X, y, X_test = runs(700, 2)
    scale, bandwidth = np.array([1, 50]), np.array([0.04, 10])
    peer = KernelReg(y, X * scale, "cc", reg_type=kind, bw=bandwidth).fit(X_test * scale)[0]
    model = NadarayaWatson(bandwidth, degree=degree).fit(X * scale, y)
    assert_allclose(model.predict(X_test * scale), peer, atol=1e-9)


@given(
    power=st.integers(1, 3), degree=st.integers(0, 1), d=st.integers(1, 3), seed=st.integers(0, 99)
)
def test_compact_kernels_equal_weighted_least_squares(power, degree, d, seed):
    X, y, X_test = runs(1500, d, seed)
    model = NadarayaWatson(0.25, degree=degree, kernel=KERNELS[power]).fit(X, y)
    for point, fit in zip(X_test, model.predict(X_test), strict=True):
        roots = np.maximum(1 - (((X - point) / 0.25) ** 2).sum(axis=1), 0) ** (power / 2)
        terms = np.column_stack([np.ones(len(X)), X - point])[:, : 1 + d * degree]
        assert fit == pytest.approx(
            np.linalg.lstsq(roots[:, None] * terms, roots * y)[0][0], abs=1e-9
        )


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("power", [0, 1, 2, 3])
def test_the_gradient_is_exact(power, degree):
    X, y, _ = runs(80, 3)
    base = Smoother(X, y, np.arange(80), np.array([0, 1, 1]), power, degree, np.ones(2))
    theta, steps = np.log([3.0, 1.5, 0.05]), 1e-6 * np.eye(3)
    slopes = [(Trial(base, theta + h).loss - Trial(base, theta - h).loss) / 2e-6 for h in steps]
    assert_allclose(Trial(base, theta).derivatives[0], slopes, rtol=1e-5, atol=1e-6)


def test_the_bandwidths_minimise_the_leave_one_out_error():
    X, y, _ = runs(200, 2)

    def error(bandwidth):
        weights = np.exp(-0.5 * (((X[:, None] - X) / bandwidth) ** 2).sum(axis=2)) - np.eye(200)
        return np.mean((y - weights @ y / weights.sum(axis=1)) ** 2)

    grid = np.geomspace(0.01, 0.3, 15)
    least = min(error(np.array([a, b])) for a in grid for b in grid)
    assert error(NadarayaWatson().fit(X, y).bandwidth_) < 1.005 * least


def test_copies_of_the_rows_do_not_shrink_the_bandwidth():
    X, y, _ = runs(100, 1)
    once = NadarayaWatson().fit(X, y).bandwidth_
    assert_allclose(NadarayaWatson().fit(X.repeat(5, 0), y.repeat(5)).bandwidth_, once, rtol=0.1)


def test_few_levels_with_many_replicates_keep_their_own_means():
    x = np.repeat(np.arange(6.0), 50)
    y = x % 2 + 0.2 * np.random.default_rng(0).standard_normal(300)
    assert_allclose(NadarayaWatson().fit(x[:, None], y).predict([[2], [3]]), [0, 1], atol=0.1)


@pytest.mark.parametrize("bandwidth", [0.5, [0.5], np.array([0.5])])
def test_a_given_bandwidth_is_used(bandwidth):
    model = NadarayaWatson(bandwidth).fit([[0], [3]], [0, 1])
    assert_allclose(model.bandwidth_, [0.5])
    assert model.predict([[1]])[0] == pytest.approx(1 / (1 + np.exp(6)))


@pytest.mark.parametrize(
    "options",
    [{"bandwidth": value} for value in ([1, 2, 3], 0, np.nan, "cv", None)]
    + [{"degree": 2}, {"kernel": "box"}],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        NadarayaWatson(**options).fit(*runs(9, 2)[:2])


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("kernel", KERNELS)
def test_far_away_the_nearest_response_and_a_growing_variance(kernel, degree):
    x = np.linspace(0, 1, 30)
    model = NadarayaWatson(0.1, degree=degree, kernel=kernel).fit(x[:, None], 2 + x**2)
    assert_allclose(model.predict([[-1e3], [5], [1e300]]), [2, 3, 3])
    std = model.predict([[0.5], [1.05], [1.3], [2], [50]], return_std=True)[1]
    assert (np.diff(std) > 0).all()


def test_a_short_scale_that_only_many_rows_reveal():
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    model = NadarayaWatson().fit(x[:, None], np.sin(1500 * x) + 0.3 * rng.standard_normal(4000))
    assert model.score(x[:, None] + 1e-4, np.sin(1500 * (x + 1e-4))) > 0.9


def test_100_000_rows_take_linear_memory():
    X, y, X_test = runs(100_000, 3)
    NadarayaWatson().fit(X[:9], y[:9])
    tracemalloc.start()
    mean = NadarayaWatson().fit(X, y).predict(X_test)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes
    assert np.sqrt(np.mean((mean - np.sin(6 * X_test[:, 0]) - X_test[:, 2]) ** 2)) < 0.02


@pytest.mark.parametrize("degree", [0, 1])
def test_a_sample_of_many_rows_stands_for_the_isolated_ones(degree, monkeypatch):
    rng = np.random.default_rng(3)
    X = rng.random((8000, 2))
    X[40:, 1] = 0
    y = np.tanh(4 * X[:, 0] - 2) + 2 * np.tanh(6 * X[:, 1] - 3) + 0.01 * rng.normal(size=len(X))
    model = NadarayaWatson([0.005, 0.2], degree=degree)
    sampled = model.fit(X, y).noise_
    monkeypatch.setattr("skdoe.surrogates.smoothing.bandwidths._LEFT_OUT_PAIRS", 1e12)
    assert_allclose(sampled, model.fit(X, y).noise_, rtol=0.05)
