import math
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.optimize import curve_fit, minimize_scalar
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdoe import NonlinearRegressor, ResponseSurface, TanhNetwork


def line(X, a, b):
    return a + b * X[:, 0]


def decay(X, a, k):
    return a * np.exp(-k * X[:, 0])


def saturation(X, top, half):
    return top * X[:, 0] / (half + X[:, 0])


X = np.linspace(0.2, 4, 12)[:, None]
Y = decay(X, 3, 0.7) + np.random.default_rng(0).normal(0, 0.1, 12)


# Their own ids would hold a function's address, which differs between parallel workers.
@pytest.mark.parametrize(
    *parametrize_with_checks(
        [NonlinearRegressor(line, [0, 1]), ResponseSurface(), TanhNetwork(n_starts=2)]
    ).args
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["plain", "weights", "variances", "covariance", "scalar"])
def test_matches_curve_fit(kind):
    variances = np.linspace(0.01, 0.05, 12)
    covariance = 0.01 * 0.6 ** np.abs(np.subtract.outer(range(12), range(12)))
    noise, options, sigma = {
        "plain": ("auto", {}, None),
        "weights": ("auto", {"sample_weight": 7 / variances}, np.sqrt(variances)),
        "variances": ("auto", {"y_var": variances}, np.sqrt(variances)),
        "covariance": (covariance, {}, covariance),
        "scalar": (0.04, {}, np.full(12, 0.2)),
    }[kind]
    model = NonlinearRegressor(decay, [1, 1], noise=noise).fit(X, Y, **options)
    is_known = kind not in ("plain", "weights")
    params, cov = curve_fit(decay, X, Y, [1, 1], sigma, is_known, xtol=1e-14, ftol=1e-14)
    np.testing.assert_allclose(model.params_, params, rtol=1e-6)
    np.testing.assert_allclose(model.covariance_, cov, rtol=1e-5)


def test_every_way_to_write_the_function_gives_one_fit():
    expected = NonlinearRegressor(decay, [1, 1]).fit(X, Y)
    for model in [
        NonlinearRegressor(decay, {"k": 1, "a": 2}),
        NonlinearRegressor(lambda X, a, k: a * np.exp(-k * X), [1, 1]),
        NonlinearRegressor(lambda X, a, k: [a * math.exp(-k * t) for t in X[:, 0]], [1, 1]),
        NonlinearRegressor(lambda X, a, c=0, k=9: c + decay(X, a, k), {"k": 1, "a": 1}),
        NonlinearRegressor(
            decay, [1, 1], jac=lambda X, a, k: np.exp(-k * X) * np.hstack([X**0, -a * X])
        ),
    ]:
        pd.testing.assert_frame_equal(model.fit(X, Y).summary(), expected.summary(), rtol=1e-6)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e9, 1e-12), (1e-9, 1e12)])
def test_units_do_not_matter(x_unit, y_unit):
    plain = NonlinearRegressor(decay, [1, 1]).fit(X, Y)
    units = np.array([y_unit, 1 / x_unit])
    scaled = NonlinearRegressor(decay, units).fit(X * x_unit, Y * y_unit)
    np.testing.assert_allclose(scaled.params_, plain.params_ * units, rtol=1e-6)
    np.testing.assert_allclose(scaled.stderr_, plain.stderr_ * units, rtol=1e-6)


def test_bounds_hold_even_for_the_derivatives():
    def guarded(X, a, k):
        assert np.all(k <= 0.5)
        return decay(X, a, k)

    shape = decay(X, 1, 0.5)
    for bounds in [{"k": (None, 0.5)}, (0, [10, 0.5])]:
        model = NonlinearRegressor(guarded, [1, 0.1], bounds=bounds).fit(X, Y)
        np.testing.assert_allclose(model.params_, [shape @ Y / (shape @ shape), 0.5], rtol=1e-6)


def test_a_change_point_is_found():
    def hinge(X, a, b, c):
        return a + b * np.maximum(X[:, 0] - c, 0)

    for seed in range(8):
        y = hinge(X, 1, 2, X[5, 0]) + np.random.default_rng(seed).normal(0, 0.1, 12)
        model = NonlinearRegressor(hinge, [0, 1, 1.7]).fit(X, y)
        profile = [
            sm.OLS(y, np.column_stack([X**0, np.maximum(X - c, 0)])).fit().ssr
            for c in model.params_[2] + np.linspace(-0.02, 0.02, 9)
        ]
        assert model.rss_ <= min(profile) * 1.001


def test_a_fit_that_runs_off_says_so():
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        model = NonlinearRegressor(saturation, [1, 1], bounds=(0, np.inf)).fit(X, X[:, 0] ** 1.2)
    assert not model.converged_
    assert np.isfinite(model.predict(X, return_std=True)).all()


def test_unidentifiable_parameters_are_named():
    model = NonlinearRegressor(lambda X, a, b, c: a * b * X[:, 0] + c, [1, 1, 0])
    model.fit(X, 6 * X[:, 0] + Y - decay(X, 3, 0.7))
    np.testing.assert_allclose(model.predict([[1.0]]), 6, atol=0.1)
    for inference in [model.summary, model.posterior, model.bias, lambda: model.stderr_]:
        with pytest.raises(ValueError, match="a and b are not separately identifiable"):
            inference()


@pytest.mark.parametrize("times", [[0.0], [0.0, 0.0, 0.0], [1.0, 1.0, 1.0]])
def test_badly_placed_runs_leave_a_wide_posterior(times):
    runs = np.array(times)[:, None]
    model = NonlinearRegressor(decay, [1, 1]).fit(runs, 2 + 0.1 * np.arange(len(runs)))
    here, elsewhere = model.posterior().variance([[times[0]], [0.5]])
    assert elsewhere > 1e4 * here
    with pytest.raises(ValueError, match="identifiable from these runs"):
        model.summary()


def test_all_inference_is_exact_for_a_line():
    model, peer = NonlinearRegressor(line, [0, 0]).fit(X, Y), sm.OLS(Y, sm.add_constant(X)).fit()
    np.testing.assert_allclose(model.summary(0.9)[["low", "high"]], peer.conf_int(0.1), rtol=1e-6)
    np.testing.assert_allclose(model.profile_intervals()[["low", "high"]], peer.conf_int(), 1e-6)
    for new_run in (False, True):
        band = np.transpose(model.predict_band(X, include_noise=new_run))
        np.testing.assert_allclose(band, peer.get_prediction().conf_int(obs=new_run), atol=1e-6)
    np.testing.assert_allclose(model.bias(), 0, atol=1e-8)
    sets = model.params_ + 2 * model.stderr_ * np.random.default_rng(0).normal(size=(40, 2))
    accepted = [peer.f_test((np.eye(2), theta)).pvalue > 0.05 for theta in sets]
    for method in ("exact", "likelihood", "ellipsoid"):
        assert model.in_confidence_region(sets, method=method).tolist() == accepted
    rim = model.confidence_ellipsoid().outline("a", "b", 5)
    np.testing.assert_allclose([peer.f_test((np.eye(2), t)).pvalue for t in rim], 0.05, rtol=1e-5)


def test_profile_ends_lie_on_the_threshold_or_are_open():
    model = NonlinearRegressor(decay, [1, 1]).fit(X, Y)
    threshold = model.rss_ * (1 + stats.f.ppf(0.95, 1, 10) / 10)
    for a in model.profile_intervals().loc["a", ["low", "high"]]:
        best = minimize_scalar(lambda k, a=a: ((Y - decay(X, a, k)) ** 2).sum(), (0.5, 1))
        assert best.fun == pytest.approx(threshold, rel=1e-6)
    nearly_straight = saturation(X, 30, 30) + Y - decay(X, 3, 0.7)
    table = (
        NonlinearRegressor(saturation, [10, 10]).fit(X, nearly_straight).profile_intervals(0.999)
    )
    assert np.isinf(table["high"]).all()
    assert (table["low"] > 0).all()


def test_the_exact_region_has_its_level_with_four_runs():
    runs, rng = np.array([[0.1], [0.5], [1.0], [2.0]]), np.random.default_rng(0)
    slopes = np.exp(-0.7 * runs) * np.hstack([runs**0, -3 * runs])
    for noise in rng.normal(0, 0.3, (40, 4)):
        model = NonlinearRegressor(decay, [3, 0.7]).fit(runs, decay(runs, 3, 0.7) + noise)
        # At the truth the residuals are the noise, whose F ratio is exactly F(2, 2).
        accepted = sm.OLS(noise, slopes).fit().f_pvalue > 0.3
        assert model.in_confidence_region([3, 0.7], 0.7) == accepted


def test_bias_matches_the_closed_form_for_a_logarithm():
    # The estimate is log(mean y), whose bias is -variance / (2 n mean²).
    model = NonlinearRegressor(lambda X, a: np.exp(a), [0], noise=0.5).fit(X, Y)
    assert model.bias()["a"] == pytest.approx(-0.5 / (24 * Y.mean() ** 2), rel=1e-4)


def test_isomerization_fit(data_dir):
    def rate(X, a, b, c, d):
        return a * c * (X[:, 1] - X[:, 2] / 1.632) / (1 + b * X[:, 0] + c * X[:, 1] + d * X[:, 2])

    runs = pd.read_csv(data_dir / "isomerization.csv")
    model = NonlinearRegressor(rate, [10, 0.01, 0.01, 0.01]).fit(runs.iloc[:, :3], runs["rate"])
    np.testing.assert_allclose(model.params_, [35.9202, 0.070843, 0.037730, 0.167134], rtol=3e-5)
    assert model.rss_ == pytest.approx(3.234482, rel=1e-6)


def test_pickle_and_grid_search():
    search = GridSearchCV(NonlinearRegressor(line, [1, 1]), {"func": [line, decay]}, cv=3)
    model = pickle.loads(pickle.dumps(search.fit(pd.DataFrame(X, columns=["t"]), Y)))
    assert model.best_params_["func"] is decay
    np.testing.assert_array_equal(model.best_estimator_.stderr_, search.best_estimator_.stderr_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": [1, np.nan]}, "finite start value"),
        ({"params": {"k": 1, "b": 1}}, "do not match"),
        ({"params": [1, -1e6]}, "NaN or infinity on 12"),
        ({"bounds": (2, 3)}, "outside their bounds"),
        ({"bounds": {"z": (0, 1)}}, "bounds must be"),
        ({"noise": -1}, "noise"),
        ({"noise": "big"}, "noise"),
        ({"noise": np.ones((12, 12))}, "positive definite"),
        ({"func": lambda X, a, k: np.ones(3)}, "one response per row"),
        ({"jac": lambda X, a, k: X}, "jac must return"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        NonlinearRegressor(**{"func": decay, "params": [1, 1]} | options).fit(X, Y)


def test_a_start_at_zero_that_ends_in_a_degenerate_valley_is_not_called_converged():
    t = np.linspace(0, 100, 30)[:, None]
    y = 1e-9 * (decay(t, 5, 0.05) + 1 + 0.05 * np.random.default_rng(0).standard_normal(30))
    model = NonlinearRegressor(lambda X, a, k, c: decay(X, a, k) + c, [0, 0, 0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(t, y)
    assert model.converged_ == (model.params_[1] == pytest.approx(0.05, rel=0.1))


TIMES = np.linspace(0.1, 5, 20)[:, None]
ERRORS = 0.01 * np.random.default_rng(0).normal(size=20)


@pytest.mark.parametrize("baseline", [1e7, 1e8])
def test_bounds_beside_a_large_baseline(baseline):
    def raised(X, a, k, c):
        return decay(X, a, k) + c

    y = raised(TIMES, 3, 0.7, 0) + ERRORS
    expected, covariance = curve_fit(raised, TIMES, y, [1, 0.5, 0])
    model = NonlinearRegressor(raised, [1, 0.5, baseline], bounds=(0, [10, 2, np.inf]))
    model.fit(TIMES, y + baseline)
    np.testing.assert_allclose(model.params_ - [0, 0, baseline], expected, atol=1e-5)
    np.testing.assert_allclose(model.stderr_, np.sqrt(np.diag(covariance)), rtol=1e-3)


@pytest.mark.parametrize("top", [0, 1])
@pytest.mark.parametrize("unit", [1e3, 1e6])
def test_a_start_whose_amplitude_is_far_too_small(top, unit):
    def velocity(X, top, half):
        return top * X[:, 0] / (half + X[:, 0])

    y = velocity(TIMES, 2, 1.5) + ERRORS
    expected = curve_fit(velocity, TIMES, y, [2, 1.5])[0] * [unit, 1]
    for half in np.geomspace(0.2, 20, 8):
        model = NonlinearRegressor(velocity, [top, half]).fit(TIMES, unit * y)
        np.testing.assert_allclose(model.params_, expected, rtol=1e-5)


def test_a_large_baseline_does_not_end_the_search():
    def decay(X, a, k, c):
        return a * np.exp(-k * X[:, 0]) + c

    X = np.linspace(0, 5, 20)[:, None]
    y = decay(X, 3, 1, 0.5) + np.random.default_rng(0).normal(0, 0.02, 20)
    found = NonlinearRegressor(decay, [1, 2, 1e10]).fit(X, y + 1e10).params_ - [0, 0, 1e10]
    np.testing.assert_allclose(found, curve_fit(decay, X, y, [1, 2, 0])[0], atol=1e-4)


def test_a_profile_does_not_jump_a_pole_into_another_valley():
    x, y = np.array([0.5, 1, 2, 3, 4, 6]), np.array([1.02, 1.35, 2.61, 2.29, 5.52, 6.14])
    model = NonlinearRegressor(lambda X, a, k: a * X[:, 0] / (k + X[:, 0]), [10, 5])
    low = model.fit(x[:, None], y).profile_intervals().loc["k", "low"]
    ks = np.geomspace(1e-3, 100, 20_000)
    shapes = x / (ks[:, None] + x)
    rss = y @ y - (shapes @ y) ** 2 / (shapes**2).sum(axis=1)
    is_inside = rss < model.rss_ * (1 + stats.t.ppf(0.975, 4) ** 2 / 4)
    assert low == pytest.approx(ks[is_inside][0], rel=1e-3)


def test_a_row_that_raises_spoils_only_its_own_prediction():
    model = NonlinearRegressor(lambda X, a: [a * math.log(x) for x in X[:, 0]], [1])
    model.fit([[2], [4]], 3 * np.log([2, 4]))
    np.testing.assert_allclose(model.predict([[1], [0], [np.e]]), [0, np.nan, 3])
    np.testing.assert_allclose(model.jacobian([[1], [0], [np.e]])[:, 0], [0, np.nan, 1])
