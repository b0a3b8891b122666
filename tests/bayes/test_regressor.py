import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdoe import BayesianRegressor

X = np.linspace(-1, 2, 12)[:, None]
Y = 1 + 2 * X[:, 0] + 0.5 * np.random.default_rng(0).standard_normal(12)
DESIGN = np.column_stack([np.ones(12), X])
PRIORS = {"a": stats.norm(0, 3), "b": stats.norm(0, 3)}
Y_VAR = np.linspace(0.05, 0.5, 12)


def line(X, a, b):
    return a + b * X[:, 0]


def level(X, a):
    return a


def fit(priors=PRIORS, y_var=None, func=line, **options):
    return BayesianRegressor(func, priors, random_state=0, **options).fit(X, Y, y_var)


def exact_given(variances):
    """ln Z and the posterior mean and covariance of the line, for known variances."""
    noise = np.diag(variances * np.ones(12))
    cov = np.linalg.inv(DESIGN.T @ np.linalg.solve(noise, DESIGN) + np.eye(2) / 9)
    log_evidence = stats.multivariate_normal.logpdf(Y, cov=9 * DESIGN @ DESIGN.T + noise)
    return log_evidence, cov @ DESIGN.T @ np.linalg.solve(noise, Y), cov


def assert_evidence(model, exact):
    assert abs(model.log_evidence_ - exact) < 3 * model.log_evidence_error_ < 0.035


# Their own ids would hold a function's address, which differs between parallel workers.
@pytest.mark.parametrize(
    *parametrize_with_checks(
        [BayesianRegressor(level, {"a": stats.norm(0, 9)}, noise=25.0, n_draws=4, n_warmup=0)]
    ).args
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("noise", "y_var"), [(0.25, None), (0, Y_VAR), (0.1, Y_VAR)])
def test_known_noise_matches_the_closed_form(noise, y_var):
    model, variances = fit(noise=noise, y_var=y_var), noise + (0 if y_var is None else y_var)
    log_evidence, mean, cov = exact_given(variances)
    assert_evidence(model, log_evidence)
    std, summary = np.sqrt(cov.diagonal()), model.summary()
    np.testing.assert_allclose(summary["mean"], mean, atol=0.015)
    np.testing.assert_allclose(summary["std"], std, rtol=0.05)
    np.testing.assert_allclose(summary["97.5%"], mean + 1.96 * std, atol=0.03)
    np.testing.assert_allclose(model.correlation_, cov / np.outer(std, std), atol=0.05)

    centre, curve_cov = model.predict(X, return_cov=True)
    np.testing.assert_allclose(centre, DESIGN @ mean, atol=0.03)
    np.testing.assert_allclose(curve_cov, DESIGN @ cov @ DESIGN.T, atol=0.008)
    for include_noise in (False, True):
        spread = np.sqrt(curve_cov.diagonal() + include_noise * np.mean(variances))
        np.testing.assert_allclose(model.predict(X, True, False, include_noise)[1], spread)
        band = model.predict_band(X, 0.9, include_noise=include_noise)
        np.testing.assert_allclose((band - centre) / spread / [[-1], [1]], 1.645, atol=0.13)
    np.testing.assert_allclose(
        model.sample_y(X, 2000, 0).var(axis=1), curve_cov.diagonal(), rtol=0.15
    )


def over_noise(law, to_variance, y_var=0.0):
    """ln Z and the posterior mean of the noise's parameter, by quadrature."""
    values = law.ppf((np.arange(300) + 0.5) / 300)
    terms = np.array([exact_given(to_variance(value) + y_var)[0] for value in values])
    return special.logsumexp(terms) - np.log(300), special.softmax(terms) @ values


@pytest.mark.parametrize(
    ("name", "law", "to_variance", "y_var", "proposal"),
    [
        ("noise_precision", stats.gamma(3, scale=2), lambda t: 1 / t, None, "random_walk"),
        ("noise_variance", stats.invgamma(a=3, scale=0.5), lambda v: v, None, "fisher"),
        ("noise_precision", stats.gamma(3, 1, 2), lambda t: 1 / t, None, "hessian"),
        ("noise_std", stats.halfnorm(), np.square, Y_VAR / 5, "hamiltonian"),
    ],
)
def test_unknown_noise_matches_quadrature(name, law, to_variance, y_var, proposal):
    model = fit({name: law} | PRIORS, y_var, proposal=proposal)
    log_evidence, mean = over_noise(law, to_variance, 0.0 if y_var is None else y_var)
    assert_evidence(model, log_evidence)
    row = model.summary().loc[name]
    assert row["mean"] == pytest.approx(mean, abs=4 * row["std"] / np.sqrt(row["ess"]))
    assert row["ess"] > 400


def test_a_conjugate_precision_is_drawn_afresh_at_each_sweep():
    samples = fit(PRIORS | {"noise_precision": stats.gamma(3)}, proposal="random_walk").samples_
    assert samples["noise_precision"].is_unique
    assert not samples["a"].is_unique


def test_default_noise_and_units():
    model = fit()
    law = stats.loguniform(1e-6 * Y.std(), 100 * Y.std())
    grid = np.geomspace(0.05, 20, 200)
    terms = [exact_given(s**2)[0] + law.logpdf(s) for s in grid]
    assert_evidence(model, np.log(np.trapezoid(np.exp(terms), grid)))
    priors = {"a": stats.norm(1e9, 3e6), "b": stats.norm(0, 3e6)}
    scaled = BayesianRegressor(line, priors, random_state=0).fit(X, 1e6 * Y + 1e9)
    assert scaled.log_evidence_ + 12 * np.log(1e6) == pytest.approx(model.log_evidence_, abs=1e-3)
    np.testing.assert_allclose((scaled.predict(X) - 1e9) / 1e6, model.predict(X), atol=0.02)


@pytest.mark.parametrize("dof", [3.0, stats.uniform(1, 9)])
def test_student_noise_matches_quadrature(dof):
    priors, is_free = {"a": stats.norm(0, 3)}, hasattr(dof, "ppf")
    options = (
        {"priors": priors | {"noise_dof": dof}} if is_free else {"priors": priors, "noise_dof": dof}
    )
    model = fit(func=level, noise=0.8, proposal="fisher", **options)
    grid = np.linspace(-4, 8, 300)
    dofs = dof.ppf((np.arange(40) + 0.5) / 40) if is_free else [dof]
    terms = [stats.t.pdf(Y, nu, grid[:, None], np.sqrt(0.8)).prod(axis=1) for nu in dofs]
    density = np.mean(terms, axis=0) * priors["a"].pdf(grid)
    assert_evidence(model, np.log(np.trapezoid(density, grid)))
    assert model.samples_["a"].mean() == pytest.approx(density @ grid / density.sum(), abs=0.06)
    assert model.chains_.ess.min() > 400


def test_a_jacobian_a_scalar_function_and_priors_in_another_order():
    def scalar_line(X, a, b):
        return math.fsum([a]) + b * X[:, 0]

    priors = {"b": stats.norm(0, 3), "a": stats.norm(0, 3)}
    model = fit(priors, func=scalar_line, noise=0.25, jac=lambda X, a, b: DESIGN, proposal="fisher")
    np.testing.assert_allclose(model.samples_[["a", "b"]].mean(), exact_given(0.25)[1], atol=0.02)
    assert model.chains_.mean_jump > 0.8


def test_an_order_that_the_rows_leave_open_does_not_reach_predictions():
    def two_lines(X, a1, b1, a2, b2):
        return (a1 + b1 * X[:, 0]) * X[:, 1] + (a2 + b2 * X[:, 0]) * (1 - X[:, 1])

    priors = dict.fromkeys(["a1", "b1", "a2", "b2"], stats.norm(0, 3))
    model = BayesianRegressor(two_lines, priors, noise=0.25, random_state=0)
    model.fit(np.column_stack([X, np.full(12, 0.5)]), Y)
    np.testing.assert_allclose(*model.predict([[0, 0], [0, 1]]), atol=0.4)


def test_a_fixed_curve_has_an_evidence_too():
    model = fit({}, func=lambda X: 2 * X[:, 0], noise=1.0)
    assert_evidence(model, stats.norm.logpdf(Y, 2 * X[:, 0]).sum())
    np.testing.assert_allclose(model.predict(X), 2 * X[:, 0])


def test_data_frames_exact_data_and_pickling():
    frame = pd.DataFrame({"t": X[:, 0]})
    model = BayesianRegressor(line, PRIORS, random_state=0).fit(frame, 1 + 2 * frame["t"])
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(copy.predict(frame), 1 + 2 * frame["t"], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": 0}, "noise, unless it is 'auto'"),
        ({"noise": stats.gamma(2)}, "goes in priors"),
        ({"noise": 1.0, "priors": PRIORS | {"noise_std": stats.expon()}}, "given twice"),
        ({"priors": PRIORS | {"noise_std": stats.norm()}}, "must be positive"),
        ({"priors": list(PRIORS.values())}, "must be a dict"),
        ({"priors": PRIORS | {"b": stats.uniform(0, np.inf)}}, "not a proper"),
        ({"y_var": [1, 2]}, "y_var"),
        ({"func": lambda X, a, b: np.sqrt(a) + b * X[:, 0]}, "NaN at"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(**options)


def test_the_noise_of_precise_times_is_not_held_up_by_its_prior():
    epochs = 100.0 * np.arange(30)
    times = 2_459_000.1 + 3.52 * epochs + np.random.default_rng(0).normal(0, 3e-4, 30)
    priors = {"t0": stats.uniform(2_459_000, 1), "period": stats.uniform(3.5, 0.1)}
    model = BayesianRegressor(lambda X, t0, period: t0 + period * X[:, 0], priors, random_state=0)
    found = model.fit(epochs[:, None], times).summary().loc["period", "std"]
    assert found == pytest.approx(stats.linregress(epochs, times - 3.52 * epochs).stderr, rel=0.15)
