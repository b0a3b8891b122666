"""Kriging with a named kernel, against dense solves and other libraries."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicHermiteSpline, CubicSpline, RBFInterpolator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdoe import Categorical, KrigingRegressor

NU = {"exponential": 0.5, "matern32": 1.5, "matern52": 2.5, "gaussian": np.inf}
RNG = np.random.default_rng(0)
X, X_NEW = (RNG.uniform([-5, 0], [10, 1000], (n, 2)) for n in (20, 7))
LENGTHS = np.array([4.0, 300.0])


def response(X):
    return 3 + np.sin(X[:, 0] / 3) + X[:, 0] * X[:, 1] / 5000


def slopes(X):
    return np.column_stack([np.cos(X[:, 0] / 3) / 3 + X[:, 1] / 5000, X[:, 0] / 5000])


Y = response(X)
TRENDS = {
    "zero": lambda X: X[:, :0],
    "constant": lambda X: np.ones((len(X), 1)),
    "linear": PolynomialFeatures(1).fit(X).transform,
    "quadratic": lambda X: PolynomialFeatures(2).fit_transform(X / [10, 1000]),
}


def fixed(kernel="matern52", **options):
    return KrigingRegressor(
        kernel, **{"length_scale": LENGTHS, "variance": 2.0, "noise": 0.01} | options
    )


def textbook(k, terms, X, y, noise, X_new):
    """Solve the bordered kriging system."""
    F = terms(X)
    system = np.block([[k(X) + np.diag(noise), F], [F.T, np.zeros((F.shape[1],) * 2)]])
    right = np.vstack([k(X, X_new), terms(X_new).T])
    solution = np.linalg.solve(system, right)
    return y @ solution[: len(X)], k(X_new) - right.T @ solution


@parametrize_with_checks([KrigingRegressor(), KrigingRegressor("matern32", trend="linear")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", NU)
@pytest.mark.parametrize("trend", [*TRENDS, "callable"])
def test_equals_a_dense_solve(kernel, trend):
    terms = TRENDS.get(trend, lambda X: np.column_stack([np.cos(X[:, 0]), X[:, 1]]))
    model = fixed(kernel, trend=trend if trend in TRENDS else terms).fit(X, Y)
    expected = textbook(2 * Matern(LENGTHS, nu=NU[kernel]), terms, X, Y, np.full(20, 0.01), X_NEW)
    for found, wanted in zip(model.predict(X_NEW, return_cov=True), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_equals_scikit_learns_gaussian_process():
    peer = GaussianProcessRegressor(2 * Matern(LENGTHS, nu=2.5), alpha=0.01, optimizer=None)
    found = fixed(trend="zero").fit(X, Y).predict(X_NEW, return_std=True)
    np.testing.assert_allclose(found, peer.fit(X, Y).predict(X_NEW, return_std=True), atol=1e-10)


def test_trend_prior_equals_a_process_with_the_trend_in_its_kernel():
    mean, cov, terms = np.array([1, 0.1, 0]), np.diag([4, 0.01, 1e-6]), TRENDS["linear"]

    def k(A, B=None):
        B = A if B is None else B
        return 2 * Matern(LENGTHS, nu=2.5)(A, B) + terms(A) @ cov @ terms(B).T

    shift, expected = textbook(k, TRENDS["zero"], X, Y - terms(X) @ mean, np.full(20, 0.01), X_NEW)
    found = fixed(trend="linear", trend_prior=(mean, cov)).fit(X, Y).predict(X_NEW, return_cov=True)
    np.testing.assert_allclose(found[0], shift + terms(X_NEW) @ mean, atol=1e-9)
    np.testing.assert_allclose(found[1], expected, atol=1e-9)


def test_known_variances_per_row():
    x, y = np.array([[0.9], [0.1], [0.4], [0.6]]), np.array([1.0, 2.0, 0.5, 3.0])
    y_var, order = np.array([1e-8, 0.08, 1e-8, 0.08]), [2, 0, 3, 1]
    model = KrigingRegressor("matern52").fit(x, y, y_var=y_var)
    k = model.variance_ * Matern(model.length_scale_, nu=2.5)
    np.testing.assert_allclose(model.predict(x), textbook(k, TRENDS["constant"], x, y, y_var, x)[0])
    default = KrigingRegressor().fit(x, y, y_var=y_var).predict(x)
    np.testing.assert_allclose(default[[0, 2]], y[[0, 2]], atol=1e-5)
    shuffled = KrigingRegressor().fit(x[order], y[order], y_var=y_var[order])
    np.testing.assert_allclose(shuffled.predict(x), default)


@pytest.mark.parametrize("kernel", ["auto", "matern52"])
def test_include_noise_adds_the_noise(kernel):
    model = KrigingRegressor(kernel, noise=0.04).fit(X, Y)
    clean, noisy = (
        model.predict(X_NEW, return_std=True, include_noise=flag)[1] for flag in (False, True)
    )
    np.testing.assert_allclose(noisy**2 - clean**2, 0.04)


@pytest.mark.parametrize("kernel", ["auto", *NU, "cubic", "thin_plate"])
def test_no_noise_interpolates(kernel):
    y = Y + np.random.default_rng(1).normal(0, 0.1, 20)
    mean, std = KrigingRegressor(kernel, noise=0).fit(X, y).predict(X, return_std=True)
    np.testing.assert_allclose(mean, y, atol=1e-6)
    assert std.max() < 1e-3


def test_noise_and_trend_are_estimated():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 50, (500, 1))
    y = 2 + 0.5 * x[:, 0] + np.sin(x[:, 0]) + rng.normal(0, 0.2, 500)
    model = KrigingRegressor("gaussian", trend="linear").fit(x, y)
    assert model.noise_ == pytest.approx(0.04, rel=0.2)
    assert model.trend_coef_[1] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("options", [{"trend": "linear"}, {"kernel": "cubic"}])
def test_leave_one_out_equals_refitting(options):
    expected = [
        fixed(**options).fit(np.delete(X, i, 0), np.delete(Y, i)).predict(X[[i]], return_std=True)
        for i in range(20)
    ]
    np.testing.assert_allclose(fixed(**options).fit(X, Y).loo(), np.squeeze(expected).T, atol=1e-8)


def test_sample_paths_have_the_posterior_moments():
    model = fixed().fit(X, Y)
    paths, (mean, cov) = model.sample_y(X_NEW, 20000, 0), model.predict(X_NEW, return_cov=True)
    np.testing.assert_allclose(paths.mean(axis=1), mean, atol=0.03)
    np.testing.assert_allclose(np.cov(paths), cov, atol=0.04 * cov.max())


def test_intrinsic_kernels_equal_splines():
    x, grid = np.sort(X[:, 0]), np.linspace(X[:, 0].min(), X[:, 0].max(), 50)
    cubic = KrigingRegressor("cubic", noise=0).fit(x[:, None], np.sin(x))
    natural = CubicSpline(x, np.sin(x), bc_type="natural")
    np.testing.assert_allclose(cubic.predict(grid[:, None]), natural(grid), atol=1e-7)
    plate = KrigingRegressor("thin_plate", noise=0, length_scale=LENGTHS).fit(X, Y)
    expected = RBFInterpolator(X / LENGTHS, Y, kernel="thin_plate_spline")(X_NEW / LENGTHS)
    np.testing.assert_allclose(plate.predict(X_NEW), expected, atol=1e-9)
    hermite = KrigingRegressor("cubic", noise=0).fit(
        x[::3, None], np.sin(x[::3]), gradients=np.cos(x[::3, None])
    )
    expected = CubicHermiteSpline(x[::3], np.sin(x[::3]), np.cos(x[::3]))(x[:18])
    np.testing.assert_allclose(hermite.predict(x[:18, None]), expected, atol=1e-7)


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize(
    "options",
    [{"kernel": name} for name in ("auto", "cubic", "thin_plate")]
    + [{"kernel": name, "separable": flag} for name in NU for flag in (False, True)],
    ids=str,
)
def test_gradient_equals_central_differences(options, trend):
    model, steps = KrigingRegressor(trend=trend, **options).fit(X, np.exp(Y)), np.diag([1e-3, 0.1])
    expected = np.transpose([model.predict(X_NEW + h) - model.predict(X_NEW - h) for h in steps])
    np.testing.assert_allclose(2 * model.predict_gradient(X_NEW) @ steps, expected, atol=2e-5)


@pytest.mark.parametrize(
    "options", [{}, {"separable": True}, {"kernel": "gaussian", "trend": "linear"}]
)
@pytest.mark.parametrize("gradients", [None, slopes(X)], ids=["values", "gradients"])
def test_gradient_std_equals_that_of_a_difference(options, gradients):
    model, step = fixed(**options).fit(X, Y, gradients=gradients), np.array([1e-3, 0])
    cov = model.predict(X_NEW[0] + [step, -step], return_cov=True)[1]
    expected = np.sqrt([1, -1] @ cov @ [1, -1]) / 2e-3
    assert model.predict_gradient(X_NEW, return_std=True)[1][0, 0] == pytest.approx(expected, 1e-3)


def test_gradients_are_interpolated_and_cut_the_error():
    few = X[:8]
    plain = KrigingRegressor().fit(few, response(few))
    enhanced = KrigingRegressor().fit(few, response(few), gradients=slopes(few))
    np.testing.assert_allclose(enhanced.predict_gradient(few), slopes(few), atol=1e-4)
    errors = [np.std(model.predict(X_NEW) - response(X_NEW)) for model in (plain, enhanced)]
    assert errors[1] < errors[0] / 5


def test_categories_share_what_they_learn_and_an_unseen_one_is_uncertain():
    x = np.linspace(0, 1, 30)
    alloy = pd.Categorical(np.tile(["steel", "alu"], 15), ["steel", "alu", "tin"])
    frame = pd.DataFrame({"alloy": alloy, "x": x})
    model = KrigingRegressor().fit(frame, np.sin(6 * x) + (alloy == "alu"))
    mean, std = model.predict(pd.DataFrame({"alloy": ["alu", "tin"], "x": 0.3}), return_std=True)
    assert mean[0] == pytest.approx(np.sin(1.8) + 1, abs=1e-3)
    assert std[1] > 100 * std[0]
    with pytest.raises(ValueError, match="unknown level 'zinc'"):
        model.predict(pd.DataFrame({"alloy": ["zinc"], "x": 0.3}))


def test_several_outputs_equal_separate_fits():
    model = KrigingRegressor().fit(X, np.column_stack([Y, Y**2]))
    alone = KrigingRegressor().fit(X, Y**2).predict(X_NEW, return_std=True)
    np.testing.assert_allclose(np.array(model.predict(X_NEW, return_std=True))[..., 1], alone)


def test_updated_equals_a_fit_at_the_same_parameters():
    first = fixed().fit(X[:12], Y[:12])
    before = first.predict(X_NEW)
    expected = fixed().fit(X, Y).predict(X_NEW, return_std=True)
    np.testing.assert_allclose(first.updated(X, Y).predict(X_NEW, return_std=True), expected)
    np.testing.assert_array_equal(first.predict(X_NEW), before)


@pytest.mark.parametrize(
    "rows", [np.r_[:20], np.r_[19:-1:-1], np.r_[:12]], ids=["more", "reordered", "same"]
)
@pytest.mark.parametrize("kernel", ["matern52", "cubic"])
def test_an_update_extends_the_factor_only_where_that_is_exact(kernel, rows):
    updated = fixed(kernel).fit(X[:12], Y[:12]).updated(X[rows], Y[rows])
    fresh = fixed(kernel).fit(X[rows], Y[rows])
    np.testing.assert_allclose(updated.loo(), fresh.loo(), atol=1e-8)
    np.testing.assert_allclose(updated.predict(X_NEW, True), fresh.predict(X_NEW, True), atol=1e-8)


def test_prior_conditioned_on_a_design_has_the_variance_of_a_fit():
    model = fixed(trend="zero")
    prior = model.prior([(-5, 10), (0, 1000)])
    expected = model.fit(X, Y).posterior().variance(X_NEW)
    np.testing.assert_allclose(prior.condition(X).variance(X_NEW), expected)
    mixed = KrigingRegressor().prior({"a": (0, 1), "b": Categorical(["u", "v", "w"])})
    assert mixed.variance(pd.DataFrame({"a": [0.5], "b": ["v"]})) == pytest.approx(101)


def test_a_nearly_singular_matrix_fits():
    x = np.append(np.linspace(0, 1, 200), [0.5, 0.5, 0.5 + 1e-12])[:, None]
    model = KrigingRegressor("gaussian", noise=0).fit(x, x[:, 0] ** 2)
    assert 0 < model.jitter_ < 1e-10
    assert model.predict([[0.123]]) == pytest.approx(0.123**2, abs=1e-6)


def test_a_constant_column_changes_nothing_under_a_linear_trend():
    wide, wide_new = (np.insert(rows, 1, 242.3, axis=1) for rows in (X, X_NEW))
    model = KrigingRegressor(trend="linear")
    np.testing.assert_array_equal(
        model.fit(wide, Y).predict(wide_new), model.fit(X, Y).predict(X_NEW)
    )


@pytest.mark.parametrize("trend", ["constant", "quadratic"])
@pytest.mark.parametrize(("rows", "y"), [([[1, 2], [2, 2]], [0, 0]), ([[1, 2]], [7])])
def test_degenerate_data_predict_the_constant(rows, y, trend):
    mean, std = KrigingRegressor(trend=trend).fit(rows, y).predict([[1.5, 3]], return_std=True)
    assert mean == pytest.approx(y[0])
    assert np.isfinite(std).all()


def test_memory_is_flat_in_the_rows_predicted():
    rng = np.random.default_rng(0)
    model, many = (
        fixed(length_scale=1).fit(rng.random((200, 10)), rng.random(200)),
        rng.random((100_000, 10)),
    )
    tracemalloc.start()
    model.predict(many, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # all the covariances would take 160 MB


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"kernel": "rbf"}, {}, "kernel must be one of"),
        ({"noise": -1}, {}, "noise"),
        ({"length_scale": 1}, {}, "named kernel"),
        ({"kernel": "gaussian", "length_scale": [1, 2, 3]}, {}, "length_scale"),
        ({"trend": "linear", "trend_prior": ([0, 0], 1)}, {}, "3 coefficients"),
        ({"kernel": "exponential"}, {"gradients": slopes(X)}, "too rough"),
        ({}, {"y_var": -np.ones(20)}, "y_var"),
        ({}, {"gradients": np.ones(20)}, r"shape \(20, 2\)"),
        ({"noise": 0}, {"X": X[np.arange(20) // 2]}, "repeated with different responses"),
        ({}, {"X": np.zeros((1_200_000, 1)), "y": np.zeros(1_200_000)}, "GB of memory.*Nadaraya"),
    ],
)
def test_bad_input_names_its_cause(options, data, message):
    with pytest.raises(ValueError, match=message):
        KrigingRegressor(**options).fit(**{"X": X, "y": Y} | data)


def test_the_std_stays_positive_far_from_few_or_smooth_runs():
    x = np.linspace(0, 1, 21)[:, None]
    assert KrigingRegressor().fit([[1, 2]], [7]).predict([[100, -50]], True)[1] > 0.5
    spline = KrigingRegressor("cubic").fit(x, 2 + x[:, 0] ** 2)
    assert (spline.predict(10.0 ** np.arange(2, 9)[:, None], True)[1] > 1).all()


def test_one_variance_serves_every_run():
    x = np.linspace(0, 1, 8)[:, None]
    one, each = (KrigingRegressor().fit(x, x[:, 0] ** 2, y_var=v) for v in (0.01, [0.01] * 8))
    np.testing.assert_array_equal(one.predict(x), each.predict(x))


def test_paths_of_several_responses_have_their_samples_last():
    x = np.linspace(0, 1, 6)[:, None]
    paths = KrigingRegressor().fit(x, x + np.array([0, 100])).sample_y(x[:3], 5, random_state=0)
    np.testing.assert_allclose(paths, np.dstack([x[:3] + np.array([0, 100])] * 5), atol=0.01)
