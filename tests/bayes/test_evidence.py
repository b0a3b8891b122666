import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from skdoe import estimate_evidence
from skdoe.bayes import Walk
from skdoe.bayes.mixture_fit import fit_mixture
from skdoe.bayes.peaks import sweep
from skdoe.bayes.priors import Priors
from skdoe.bayes.target import Target

PROBLEMS = runpy.run_path(Path(__file__).parents[2] / "benchmarks/evidence_problems.py")
box = PROBLEMS["box"]


def estimate(log_likelihood, priors, **options):
    options = {"vectorized": True, "random_state": 0} | options
    return estimate_evidence(log_likelihood, priors, **options)


def assert_near(result, exact, largest_error=0.015):
    assert result.error < largest_error
    assert abs(result.log_evidence - exact) < 3 * result.error


def measured_once(value, std=1.0):
    return lambda theta: stats.norm.logpdf(value, theta[:, 0], std)


@pytest.mark.parametrize(("column", "exact"), [("x", -310.507266), ("z", -301.650158)])
def test_radiata_pine_within_its_budget(data_dir, column, exact):
    log_likelihood, priors, closed_form = PROBLEMS["radiata"](data_dir, column)
    assert closed_form == pytest.approx(exact, abs=1e-6)
    for seed in range(2):
        result = estimate(log_likelihood, priors, random_state=seed)
        assert result.log_evidence == pytest.approx(exact, abs=0.005)
        assert result.n_calls <= 22_000


@pytest.mark.parametrize(
    "name", ["shells", "egg_box", "correlated_gaussian", "plateaus", "forbidden"]
)
def test_hard_shapes(name):
    log_likelihood, priors, exact = PROBLEMS[name]()
    assert_near(estimate(log_likelihood, priors), exact)


@pytest.mark.parametrize(("dataset", "log10"), [(1, -211.9774), (2, -197.1098), (3, -169.6445)])
def test_eprv3_without_a_planet(data_dir, dataset, log10):
    log_likelihood, priors, quadrature = PROBLEMS["eprv3"](data_dir, dataset, 0, "broad")
    assert quadrature / np.log(10) == pytest.approx(log10, abs=2e-4)
    assert estimate(log_likelihood, priors).log_evidence == pytest.approx(
        log10 * np.log(10), abs=0.02
    )


def test_eprv3_with_a_planet(data_dir):
    result = estimate(*PROBLEMS["eprv3"](data_dir, 2, 1, "narrow")[:2])
    assert result.log_evidence / np.log(10) == pytest.approx(-165.191, abs=0.5)


@pytest.mark.parametrize(("a", "b", "exact"), [(2, 5, -71.44509), (10, 10, -70.22101)])
def test_coin_one_point_at_a_time(a, b, exact):
    shapes = set()

    def coin(theta):
        shapes.add(theta.shape)
        return 50 * np.log(theta[0]) + 50 * np.log1p(-theta[0])

    result = estimate(coin, {"p": stats.beta(a, b)}, vectorized=False)
    assert abs(result.log_evidence - exact) < result.error < 0.01
    assert shapes == {(1,)}
    posterior = stats.beta(a + 50, b + 50)
    expected = [posterior.mean(), posterior.std(), *posterior.ppf([0.025, 0.5, 0.975])]
    np.testing.assert_allclose(result.summary().loc["p"], expected, atol=0.003)


@pytest.mark.parametrize(("a", "b", "exact"), [(2, 5, -71.44509), (10, 10, -70.22101)])
@pytest.mark.parametrize("method", ["laplace", "chib_jeliazkov", "harmonic_mean"])
def test_coin_by_the_classical_estimators(method, a, b, exact):
    result = estimate(
        lambda t: 50 * np.log(t[:, 0] * (1 - t[:, 0])), {"p": stats.beta(a, b)}, method=method
    )
    assert_near(result, exact, 0.005)


def test_calls_are_counted():
    sizes = []
    result = estimate(lambda t: sizes.append(len(t)) or -(t[:, 0] ** 2), box(1, -3, 3))
    assert result.n_calls == sum(sizes)


@pytest.mark.parametrize(
    ("method", "largest_error"),
    [("laplace", 0.1), ("chib_jeliazkov", 0.02), ("harmonic_mean", 0.02)],
)
def test_classical_estimators(data_dir, method, largest_error):
    log_likelihood, priors, exact = PROBLEMS["radiata"](data_dir)
    assert_near(estimate(log_likelihood, priors, method=method), exact, largest_error)


@pytest.mark.parametrize("method", ["chib_jeliazkov", "harmonic_mean"])
def test_classical_estimators_beside_a_forbidden_region(method):
    def half(theta):
        return np.where(theta[:, 0] > 0, -0.5 * theta[:, 0] ** 2, -np.inf)

    assert_near(
        estimate(half, box(1, -9, 9), method=method), np.log(np.pi / 2) / 2 - np.log(18), 0.02
    )


def test_laplace_is_exact_for_a_gaussian_and_owns_up_to_a_second_mode():
    priors = {"mu": stats.norm(1, 3)}
    result = estimate(measured_once(2.0, 0.01), priors, method="laplace")
    assert result.log_evidence == pytest.approx(
        stats.norm.logpdf(2, 1, np.hypot(3, 0.01)), abs=1e-4
    )
    twin = estimate(lambda t: -50 * (np.abs(t[:, 0] - 1) - 2) ** 2, priors, method="laplace")
    assert twin.error == pytest.approx(np.log(2), abs=0.03)


def test_plain_harmonic_mean_is_right_only_for_weak_data():
    priors, method = {"mu": stats.norm()}, "plain_harmonic_mean"
    weak = estimate(measured_once(1.0, 3.0), priors, method=method)
    assert weak.log_evidence == pytest.approx(stats.norm.logpdf(1, 0, np.sqrt(10)), abs=0.01)
    strong = estimate(measured_once(1.0, 1e-3), priors, method=method)
    assert strong.log_evidence > stats.norm.logpdf(1) + 3
    assert strong.error == np.inf


@given(st.floats(-8, 8), st.floats(-5, 2), st.floats(-100, 100), st.integers(0, 999))
def test_any_normal_measurement_in_any_units(offset, log_std, log_unit, seed):
    unit, std = 10.0**log_unit, 10.0**log_std
    result = estimate(
        measured_once(unit * offset, unit * std), {"mu": stats.norm(0, unit)}, random_state=seed
    )
    assert_near(result, stats.norm.logpdf(unit * offset, 0, unit * np.hypot(1, std)))


class Ramp(stats.rv_continuous):
    def _pdf(self, x, height):
        return height * x


@pytest.mark.parametrize(
    ("law", "mean"),
    [
        (Ramp(a=0, b=1)(2), 2 / 3),
        (stats.Uniform(a=1, b=3), 2),
        (stats.poisson(3), 3),
        (stats.loguniform(1, 100), 99 / np.log(100)),
        (stats.halfnorm(), np.sqrt(2 / np.pi)),
    ],
)
def test_every_kind_of_law(law, mean):
    assert_near(estimate(lambda theta: np.log(theta[:, 0]), {"a": law}), np.log(mean))


def test_data_far_in_a_tail():
    result = estimate(measured_once(100.0, 0.1), {"a": stats.expon()})
    assert_near(result, -100 + 0.005)
    with pytest.raises(ValueError, match="push 'a' into a tail"):
        estimate(measured_once(5000.0, 0.1), {"a": stats.expon()})


def test_a_huge_negative_number_stands_for_zero():
    result = estimate(lambda t: np.where(t[:, 0] < 0.1, 0, -1e300), box(1, 0, 1))
    assert_near(result, np.log(0.1))


def test_mirror_modes_are_counted_and_ordered():
    centres = np.array([[-3, 1], [0, -2], [3, 0]])
    orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]

    def log_likelihood(theta):
        gaps = theta[:, None] - centres[orders].reshape(6, 6)
        return special.logsumexp(stats.norm.logpdf(gaps, 0, 0.1).sum(axis=2), axis=1)

    priors = {f"{stem}{k}": stats.uniform(-5, 10) for k in (1, 2, 3) for stem in "PK"}
    result = estimate(log_likelihood, priors)
    assert_near(result, np.log(6 / 10**6))
    np.testing.assert_allclose(result.samples.mean(), centres.ravel(), atol=0.02)


def test_names_alone_make_no_symmetry():
    priors = {name: stats.uniform(-5, 10) for name in ["P1", "K1", "P2", "K2"]}
    result = estimate(lambda t: stats.norm.logpdf(t, [2, 0, -2, 1], 0.3).sum(axis=1), priors)
    assert_near(result, -4 * np.log(10))


def test_a_narrow_mode_beside_a_wide_one():
    def log_likelihood(theta):
        return np.logaddexp(
            *(stats.norm.logpdf(theta, *m).sum(axis=1) for m in [(-1, 1), (2, 0.1)])
        )

    result = estimate(log_likelihood, box(2, -10, 10))
    assert_near(result, np.log(2 / 400))
    assert (np.abs(result.samples - 2) < 0.5).all(axis=1).mean() == pytest.approx(0.5, abs=0.03)


def test_doubt_raises_once_the_calls_are_spent():
    rng = np.random.default_rng(0)
    with pytest.raises(RuntimeError, match="still unreliable"):
        estimate(lambda t: 4 * rng.standard_normal(len(t)), box(1, 0, 1), max_calls=1)


def test_a_tighter_tolerance_and_seeds():
    arguments = measured_once(1.0), {"mu": stats.norm()}
    assert_near(estimate(*arguments, tol=0.001), stats.norm.logpdf(1, 0, 2**0.5), 0.001)
    first, again, other = (estimate(*arguments, random_state=seed) for seed in (1, 1, 2))
    assert first.log_evidence == again.log_evidence != other.log_evidence
    assert first.samples.equals(again.samples)


@pytest.mark.parametrize(
    ("log_likelihood", "message"),
    [
        (lambda t: np.log(t[:, 0]), r"NaN at \{'x0': -"),
        (lambda t: np.full(len(t), np.inf), r"\+inf"),
        (lambda t: np.full(len(t), -np.inf), "likelihood is zero"),
        (lambda t: t.sum(), "must return shape"),
    ],
)
def test_bad_likelihoods(log_likelihood, message):
    with pytest.raises(ValueError, match=message):
        estimate(log_likelihood, box(1, -1, 1))


@pytest.mark.parametrize(
    "law",
    [
        stats.uniform(0, np.inf),
        stats.norm(0, -1),
        stats.norm(0, np.inf),
        stats.norm([0, 1]),
        stats.gamma,
        stats.multivariate_normal([0, 0]),
        Ramp(a=0, b=1)(3),
        Ramp(a=0, b=1)(0.5),
        Ramp(a=0)(1),
        (0, 1),
        lambda x: 1.0,
    ],
)
def test_improper_priors(law):
    with pytest.raises((TypeError, ValueError), match="'a' is not a proper probability law"):
        estimate(measured_once(0.0), {"a": law})


@pytest.mark.parametrize("name", ["method", "tol", "max_calls", "n_particles"])
def test_bad_options(name):
    with pytest.raises(ValueError, match=name):
        estimate(measured_once(0.0), box(1, 0, 1), **{name: -1})


def test_a_scan_frees_particles_that_settled_on_a_weaker_period():
    rng = np.random.default_rng(0)
    times = rng.uniform(-1000, 1000, 100)
    y = 2 * np.sin(2 * np.pi * times / 300) + 3 * np.sin(2 * np.pi * times / 3.3 + 3)  # a dip

    def log_likelihood(theta):
        period, phase = theta.T[..., None]
        return -0.5 * ((y - 2.5 * np.sin(2 * np.pi * times / period + phase)) ** 2).sum(axis=1)

    priors = {"period": stats.loguniform(1, 1e4), "phase": stats.uniform(-np.pi, 2 * np.pi)}
    target = Target(log_likelihood, Priors(priors), rng)
    z = rng.normal([stats.norm.ppf(priors["period"].cdf(300)), 0], [0.002, 0.05], (512, 2))
    walk = Walk(target, z, target.log_likelihood(z), rng)
    walk.mixture = fit_mixture(z)
    period = target.priors.values(sweep(walk)[0].means)[0, 0]
    assert period == pytest.approx(3.3, abs=3.3**2 / 2000 / 2)  # half the width of its peak
