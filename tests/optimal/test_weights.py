import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skdoe import (
    Constraint,
    KrigingRegressor,
    NonlinearRegressor,
    OptimalSampler,
    ResponseSurface,
    Space,
    evaluate_design,
    optimal_weights,
)
from skdoe.metrics import efficiency

LINE, ROOT = [(-1, 1)], 5**-0.5


@pytest.mark.parametrize(
    ("degree", "options", "points", "weights"),
    [
        (2, {}, [-1, 0, 1], [1, 1, 1]),
        (2, {"criterion": "G"}, [-1, 0, 1], [1, 1, 1]),
        (2, {"criterion": "A"}, [-1, 0, 1], [1, 2, 1]),
        (2, {"criterion": "Q"}, [-1, 0, 1], [1, 2, 1]),
        (3, {}, [-1, -ROOT, ROOT, 1], [1, 1, 1, 1]),
        (3, {"criterion": "Ds", "subset": ["x0^3"]}, [-1, -0.5, 0.5, 1], [1, 2, 2, 1]),
        (2, {"criterion": "c", "c": [1, 2, 4]}, [-1, 0, 1], [1, 3, 3]),  # Hoel and Levine 1964
        (2, {"criterion": "c", "c": [0, 1, 0]}, [-1, 1], [1, 1]),
    ],
)
def test_known_polynomial_designs(degree, options, points, weights):
    found = optimal_weights(ResponseSurface(degree), LINE, **options)
    np.testing.assert_allclose(found.points.ravel(), points, atol=1e-3)
    np.testing.assert_allclose(found.weights, np.divide(weights, sum(weights)), atol=1e-3)
    assert 1 - 1e-6 <= found.efficiency_bound <= 1


@given(st.integers(0, 999), st.integers(1, 8), st.sampled_from("DA"))
def test_the_certificate_is_the_equivalence_theorem(seed, p, criterion):
    F = np.random.default_rng(seed).standard_t(5, (300, p)) * np.arange(1, p + 1)
    model = ResponseSurface(1, fit_intercept=False)
    found = optimal_weights(model, candidates=F, criterion=criterion)
    C = np.linalg.inv(found.points.T * found.weights @ found.points)
    curve = (F @ C * F).sum(1) / p if criterion == "D" else ((F @ C) ** 2).sum(1) / np.trace(C)
    assert found.weights.sum() == pytest.approx(1)
    assert found.efficiency_bound == pytest.approx(1 / curve.max(), abs=1e-7)
    assert found.efficiency_bound >= 1 - 1e-6
    np.testing.assert_allclose(found.sensitivity(F), curve, atol=1e-6)


def test_many_candidates():
    X = np.random.default_rng(0).uniform(-1, 1, (100_000, 3))
    found = optimal_weights(ResponseSurface(3), None, candidates=X)
    F, support = (ResponseSurface(3).jacobian(rows) for rows in (X, found.points))
    variance = (F @ np.linalg.inv(support.T * found.weights @ support) * F).sum(axis=1)
    assert 20 / variance.max() > 0.9999


def test_a_wide_prior_needs_more_settings_than_parameters():
    model = NonlinearRegressor(lambda X, k: np.exp(-k * X[:, 0]), [1])
    found = optimal_weights(model, {"t": (0, 20)}, prior={"k": [0.1, 10]})
    t, k = np.linspace(0, 20, 4001), np.array([[0.1], [10]])
    at = found.points["t"].to_numpy()
    information = (at * np.exp(-k * at)) ** 2 @ found.weights
    assert len(at) == 2
    assert ((t * np.exp(-k * t)) ** 2 / information[:, None]).mean(axis=0).max() < 1 + 1e-5


def test_a_truncated_square_has_its_weight_at_the_vertices():
    space = Space([(0, 1)] * 2, [Constraint([1, 2], high=1)])
    found = optimal_weights(ResponseSurface(1), space)
    np.testing.assert_allclose(found.points, [[0, 0], [0, 0.5], [1, 0]], atol=1e-5)


def test_efficiency():
    model, best = ResponseSurface(2), [[-1], [0], [1]]
    uneven = [[-1], [0], [0], [1]]
    assert efficiency(best * 3, best, model) == pytest.approx(1)
    assert efficiency(uneven, best, model) == pytest.approx((27 / 32) ** (1 / 3))
    assert efficiency(uneven, best, model, "G") == pytest.approx(3 / 4)
    assert efficiency(best, uneven, model, "A") == pytest.approx(8 / 9)
    assert efficiency(
        best, optimal_weights(model, LINE, criterion="I"), model, "I"
    ) == pytest.approx(8 / 9, 1e-4)
    assert efficiency([[-1], [1], [1]], best, model) == 0
    assert efficiency([[-1], [1]], best, model, "c", c=[0, 1, 0]) == pytest.approx(1.5)
    with pytest.raises(ValueError, match="reference cannot"):
        efficiency(best, [[-1], [1]], model)


def test_efficiency_for_kriging_is_a_ratio_of_mean_variances():
    model, region = KrigingRegressor("matern52"), np.linspace(-1, 1, 4001)[:, None]
    pair = np.array([[[-1], [-0.8], [1]], [[-0.7], [0], [0.7]]])
    own, other = (model.prior(LINE).condition(X).variance(region).mean() for X in pair)
    assert efficiency(*pair, model, "I") == pytest.approx(other / own, rel=5e-3)


@pytest.mark.parametrize("width", [0.3, 0.03])
@pytest.mark.parametrize(
    "shape", [lambda z: np.exp(-z * z / 2), lambda z: 1 / (1 + z * z), np.tanh]
)
def test_a_narrow_peak_or_step_in_a_wide_range_is_found(shape, width):
    model = NonlinearRegressor(
        lambda X, a, b, w, c: c + a * shape((X[:, 0] - b) / w), [1, 537.3, width, 0.1]
    )
    nearby = np.r_[0, 1000, 537.3 + width * np.linspace(-4, 4, 401)][:, None]
    jacobian = model.linearize(nearby)[0].jacobian

    def volume(points, weights):
        return np.linalg.det(jacobian(points).T * weights @ jacobian(points)) ** (1 / 4)

    best, found = optimal_weights(model, candidates=nearby), optimal_weights(model, [(0, 1000)])
    exact = OptimalSampler(model, space=[(0, 1000)], random_state=0).sample(4)
    assert volume(found.points, found.weights) > 0.995 * volume(best.points, best.weights)
    assert volume(exact, 1 / 4) > 0.99 * volume(best.points, best.weights)


RUNS = np.linspace(-1, 1, 5)[:, None]


@pytest.mark.parametrize(
    "use",
    [
        lambda model: OptimalSampler(model, space=LINE, random_state=0).sample(4),
        lambda model: optimal_weights(model, LINE),
        lambda model: efficiency(RUNS, RUNS[::2], model),
        lambda model: evaluate_design(
            model, RUNS, lambda X: 2 * X[:, 0], noise_std=0.1, n_repeats=4, random_state=0
        ).summary(),
    ],
    ids=["sampler", "weights", "efficiency", "evaluation"],
)
def test_a_product_of_parameters_is_named(use):
    with pytest.raises(ValueError, match="a and b are not separately identifiable"):
        use(NonlinearRegressor(lambda X, a, b: a * b * X[:, 0], [1, 1]))


def test_a_normal_factor_has_its_weight_at_finite_quantiles():
    found = optimal_weights(ResponseSurface(1), [stats.norm()])
    np.testing.assert_allclose(found.points[:, 0], stats.norm.ppf([0.001, 0.999]), rtol=1e-4)


@pytest.mark.parametrize(
    "use", [optimal_weights, lambda model, space: OptimalSampler(model, space=space).sample(20)]
)
def test_an_empty_region_is_an_error(use):
    with pytest.raises(ValueError, match="empty"):
        use(ResponseSurface(1), Space([(0, 1)] * 2, [lambda X: X.sum(axis=1) <= -1]))


@pytest.mark.parametrize("length", [3e3, 3e6, 3e7, 7e10])
def test_a_fast_decay_on_a_long_range_is_measured_at_its_time_constant(length):
    model = NonlinearRegressor(lambda X, a, k: a * np.exp(-k * X[:, 0]), [1, 1])
    np.testing.assert_allclose(optimal_weights(model, [(0, length)]).points, [[0], [1]], atol=3e-3)


@pytest.mark.parametrize("length", [1e4, 3e7])
def test_a_fast_decay_beside_other_factors(length):
    model = NonlinearRegressor(lambda X, a, k: a * X[:, 1:].prod(1) * np.exp(-k * X[:, 0]), [1, 1])
    space = [(0, length), (1, 2), (1, 2)]
    exact = OptimalSampler(model, space=space, random_state=0).sample(2)
    for found in optimal_weights(model, space).points, np.sort(exact, axis=0):
        np.testing.assert_allclose(found, [[0, 2, 2], [1, 2, 2]], atol=0.02)


def mean_of_decay(X, a, k):
    z = k * X[:, 0]
    return a * np.where(z == 0, 1, (1 - np.exp(-z)) / z)


def debye(X, a, radius):
    z = (radius * X[:, 0]) ** 2
    return a * np.where(z == 0, 1, 2 * (np.exp(-z) + z - 1) / z**2)


@pytest.mark.parametrize(("func", "high"), [(mean_of_decay, 2), (mean_of_decay, 70), (debye, 2)])
def test_a_formula_that_cancels_near_zero_draws_no_run_to_its_rounding(func, high):
    # With one run at 0, the determinant is the slope by the second parameter at the other.
    x = np.linspace(0.01, 2, 20_000)[:, None]
    best = x[np.abs(func(x, 2, 5 + 1e-30j).imag).argmax(), 0]
    model = NonlinearRegressor(func, [2, 5])
    exact = OptimalSampler(model, space=[(0, high)], random_state=0).sample(2)
    for found in optimal_weights(model, [(0, high)]).points, np.sort(exact, axis=0):
        np.testing.assert_allclose(found, [[0], [best]], atol=2e-3)
