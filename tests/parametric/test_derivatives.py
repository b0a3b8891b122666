import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.optimize import least_squares

from skdoe import NonlinearRegressor, ODEModel
from skdoe.parametric.function import ModelFunction
from skdoe.parametric.levenberg import fit_many

T = np.linspace(0, 4, 9)[:, None]


def assert_columns_close(found, expected, tolerance):
    assert (np.abs(found - expected).max(0) <= tolerance * np.abs(expected).max(0)).all()


@given(st.integers(-12, 12), st.sampled_from([0, 1e-17, 1, 1e3, 1e7]), st.sampled_from([0, 1e5]))
def test_jacobian_of_a_peak_in_any_units_at_any_origin(power, origin, baseline):
    width = 10.0**power
    X = width * (origin + T - 1.7)

    def peak(X, centre, width, height):
        return baseline + height * np.exp(-(((X[:, 0] - centre) / width) ** 2))

    z = (X - origin * width) / width
    expected = np.exp(-(z**2)) * np.hstack([4 * z / width, 4 * z**2 / width, z**0])
    found = NonlinearRegressor(peak, [origin * width, width, 2]).jacobian(X)
    assert_columns_close(found, expected, 1e-6)


@given(
    date=st.sampled_from([100, 2020, 2048, 59_000, 2_459_000]),
    period=st.one_of(st.sampled_from([0.5, 1, 4]), st.floats(0.1, 100)),
    trend=st.sampled_from([0, 2, 30]),
)
def test_jacobian_of_cycles_far_from_the_origin(date, period, trend):
    X = date + period * np.random.default_rng(0).uniform(0, 20, (30, 1))

    def cycles(X, date, period, frequency):
        t = X[:, 0]
        return trend * (t - date) + np.sin(2 * np.pi * (t - date) / period) + np.cos(frequency * t)

    theta = np.array([date, period, 1 / period])
    complex_steps = [cycles(X, *(theta + 1e-30j * unit)).imag / 1e-30 for unit in np.eye(3)]
    found = NonlinearRegressor(cycles, theta).jacobian(X)
    assert_columns_close(found, np.transpose(complex_steps), 0.02)


def test_jacobian_through_a_loose_solver():
    def loose(X, a, k):
        path = solve_ivp(lambda t, x: -k * x, (0, 4), [a], dense_output=True)
        return path.sol(X[:, 0])[0]

    expected = np.exp(-2 * T) * np.hstack([T**0, -3 * T])
    assert_columns_close(NonlinearRegressor(loose, [3, 2]).jacobian(T), expected, 0.01)


@pytest.mark.parametrize(
    ("func", "broadcasts"),
    [
        (lambda X, a, b: a + b * X[:, 0], True),
        (lambda X, a, b: a + b * X, True),
        (lambda X, a, b: a + b, True),
        (lambda X, a, b: 1e9 + a + np.mean(b) * X[:, 0], False),
        (lambda X, a, b: (a if a > b else b) * X[:, 0], False),
        (lambda X, a, b: np.polyval([float(a), b], X[:, 0]), False),
    ],
)
def test_broadcasting_is_used_only_where_it_is_right(func, broadcasts):
    function, sets = ModelFunction(func, T, np.array([1.0, 2.0])), np.arange(18.0).reshape(9, 2)
    assert function.broadcasts == broadcasts
    expected = [np.ravel(func(T, *theta)) + np.zeros(9) for theta in sets]
    np.testing.assert_allclose(function(T, sets), expected)


@pytest.mark.parametrize("highest", [np.inf, 0.7])
def test_batched_fits_match_scipy(highest):
    t, limits = T[:, 0], (np.array([-np.inf, 0]), np.array([np.inf, highest]))

    def linearize(sets):
        shape = np.exp(-sets[:, 1:] * t)
        return sets[:, :1] * shape, np.array([shape, -sets[:, :1] * t * shape])

    Y = 3 * np.exp(-0.7 * t) + np.random.default_rng(0).normal(0, 0.2, (12, 9))
    sets, _, converged = fit_many(linearize, Y, np.array([0.5, 0.1]), limits=limits)
    assert converged.all()
    for found, y in zip(sets, Y, strict=True):
        peer = least_squares(lambda p, y=y: p[0] * np.exp(-p[1] * t) - y, [3, 0.6], bounds=limits)
        np.testing.assert_allclose(found, peer.x, rtol=1e-4)


def chain(t, x, fast, slow):
    return [-fast * x[0], fast * x[0] - slow * x[1]]


@pytest.mark.parametrize(("fast", "dose"), [(2.0, 1.0), (2.0, 1e-15), (1e5, 1e9)])
def test_ode_sensitivities_stiff_or_not_in_any_units(fast, dose):
    def exact(fast, slow):
        return dose * fast / (fast - slow) * (np.exp(-slow * T) - np.exp(-fast * T))

    expected = np.hstack([exact(fast + 1e-30j, 0.5).imag, exact(fast, 0.5 + 1e-30j).imag]) * 1e30
    model = NonlinearRegressor(ODEModel(chain, [dose, 0], 1), {"slow": 0.5, "fast": fast})
    assert_columns_close(model.jacobian(T[::-1])[::-1], expected, 1e-5)


def test_ode_with_a_matrix_conditions_and_a_short_pulse():
    def rhs(t, x, k, dose):
        return np.array([[-k, 0], [k, -1]]) @ x + [dose * 1e3 * (2 <= t < 2.001), 0]

    model = ODEModel(rhs, [0, 0], lambda x, k, dose: x.sum(), breakpoints=[2, 2.001])
    X = np.array([[3, 1], [1, 5], [3, 2], [4, 1], [0, 1]])
    for k, found in zip([0.5, 3], model(X, np.array([[0.5], [3]])), strict=True):
        A = np.array([[-k, 0], [k, -1]])
        expected = [(t > 2) * dose * expm(A * (t - 2.0005))[:, 0].sum() for t, dose in X]
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_ode_bolus_and_fit():
    model = ODEModel(
        lambda t, x, k, v: -k * x,
        [0],
        lambda x, k, v: x[0] / v,
        breakpoints=[0, 2],
        jump=lambda t, x, k, v: x + 10,
    )
    t = T[1:, 0]
    y = 10 / 4 * (np.exp(-0.6 * t) + (t > 2) * np.exp(-0.6 * (t - 2)))
    fitted = NonlinearRegressor(model, [1, 1]).fit(T[1:], y)
    assert fitted.param_names_ == ["k", "v"]
    np.testing.assert_allclose(fitted.params_, [0.6, 4], rtol=1e-7)


def test_a_solution_that_blows_up_spoils_no_other():
    values = ODEModel(lambda t, x, k: k * x**2, [1])(T, np.array([[-1.0], [5], [-2], [-3]]))
    assert np.isnan(values[1]).all()
    np.testing.assert_allclose(values[[0, 2, 3]], 1 / (1 + np.outer([1, 2, 3], T)), rtol=1e-7)


def test_ode_errors():
    with pytest.raises(ValueError, match="from t0=1"):
        ODEModel(chain, [1, 0], t0=1)(T, 1, 1)
    with pytest.raises(ValueError, match="one value per state"):
        ODEModel(chain, [1, 0, 0])(T, 1, 1)
    with pytest.raises(ValueError, match="observe=2"):
        ODEModel(chain, [1, 0], 2)(T, 1, 1)


def test_a_tiny_solution_is_accurate_beside_a_large_one():
    model = ODEModel(lambda t, x, a, k: -k * x, lambda a, k: [a])
    sizes, rates = np.array([[1.0], [1e-12]]), np.array([[0.01], [3.0]])
    np.testing.assert_allclose(model(T, sizes, rates), sizes * np.exp(-rates * T.T), rtol=1e-6)


def test_an_observed_logarithm_follows_a_decay_over_many_decades():
    model = ODEModel(lambda t, x, a, k: -k * x, lambda a, k: [a], lambda x, a, k: np.log(x[0]))
    t = np.array([[1.0], [20], [45], [150]])
    np.testing.assert_allclose(model(t, 10, 1), np.log(10) - t[:, 0], rtol=1e-7)
    expected = np.hstack([0.1 * t**0, -t])
    assert_columns_close(NonlinearRegressor(model, [10, 1]).jacobian(t), expected, 1e-6)


@pytest.mark.parametrize("coarsen", [lambda x: x.round(6), lambda x: x.astype(np.float32)])
@pytest.mark.parametrize("k", [0.31, 0.77, 1.9])
def test_jacobian_through_a_rounded_intermediate(coarsen, k):
    model = NonlinearRegressor(lambda X, a, k: a / k * coarsen(1 - np.exp(-k * X[:, 0])), [2, k])
    rise = 1 - np.exp(-k * T)
    expected = np.hstack([rise / k, 2 * T * np.exp(-k * T) / k - 2 * rise / k**2])
    assert_columns_close(model.jacobian(T), expected, 0.01)


@pytest.mark.parametrize("year", [0, 100, 2000, 2_459_000])
@pytest.mark.parametrize("level", [1, 370])
def test_jacobian_of_a_broken_line_at_any_date(year, level):
    model = NonlinearRegressor(
        lambda X, a, b, c: a + b * np.maximum(X[:, 0] - c, 0), [level, 0.5, year + 1.7]
    )
    expected = np.hstack([T**0, np.maximum(T - 1.7, 0), -0.5 * (T > 1.7)])
    assert_columns_close(model.jacobian(year + T), expected, 1e-6)


def test_a_state_that_has_decayed_is_never_observed_as_negative():
    def rates(t, x, a, b):
        return [-a * x[0], a * x[0] - b * x[1]]

    t = np.linspace(1, 200, 30)
    exact = 3 * (np.exp(-2 * t) - np.exp(-3 * t))
    found = ODEModel(rates, [1, 0], lambda x, a, b: x[1] ** 2.5)(t, 3, 2)
    np.testing.assert_allclose(found, exact**2.5, atol=1e-9)
