from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import null_space
from scipy.optimize import minimize

from skdoe.surrogates.gp.families import KernelFamily
from skdoe.surrogates.gp.likelihood import Estimate, Likelihood
from skdoe.surrogates.gp.observations import Observations

RNG = np.random.default_rng(0)
U = RNG.random((25, 4))
Y = np.exp(np.sin(4 * U[:, 0]) + U[:, 1] * U[:, 2])
DATA = Observations(U, Y, np.ones((25, 1)), np.zeros(25), np.zeros(25))
KNOWN = replace(DATA, known=RNG.random(25) / 50, free_noise=False)
SLOPES = Observations(
    U[:5], Y[:15], np.repeat([[1.0], [0], [0]], 5, 0), *np.zeros((2, 15)), n_slopes=2
)
EACH, TIED = np.arange(4), np.array([0, 1, 2, 2])

CASES = {
    **{name: (KernelFamily(name, EACH), DATA, False) for name in ("exponential", "matern32")},
    "warps": (KernelFamily("matern52", EACH, skews=np.ones(4)), DATA, True),
    "anova": (KernelFamily("gaussian", TIED, "anova", skews=np.ones(2)), DATA, True),
    "ridges": (KernelFamily("gaussian", TIED, n_ridges=2), DATA, False),
    "separable": (KernelFamily("matern52", EACH, "separable"), KNOWN, False),
    "full": (KernelFamily("matern52", EACH), replace(KNOWN, restricted=False), False),
    "slopes": (KernelFamily("matern52", EACH), SLOPES, False),
    "separable slopes": (KernelFamily("gaussian", EACH, "separable"), SLOPES, False),
}


@pytest.mark.parametrize("case", CASES)
def test_gradient_equals_central_differences(case):
    likelihood = Likelihood(*CASES[case])
    theta = likelihood.centre + np.random.default_rng(1).uniform(0.3, 1, len(likelihood.centre))
    expected = [
        (Estimate(likelihood, theta + step).loss - Estimate(likelihood, theta - step).loss) / 2e-5
        for step in 1e-5 * np.eye(len(theta))
    ]
    found = Estimate(likelihood, theta).derivatives[0]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_restricted_likelihood_is_the_density_of_the_contrasts():
    family = KernelFamily("matern52", EACH)
    estimate = Likelihood(family, KNOWN).at({"rates": 1.0, "variance": 0.3})
    kernel, contrasts = family.kernel(estimate.parameters), null_space(KNOWN.F.T).T
    cov = np.exp(0.3) * kernel.between(*[kernel.features(U)] * 2) + np.diag(KNOWN.known)
    density = stats.multivariate_normal(cov=contrasts @ cov @ contrasts.T).logpdf(contrasts @ Y)
    assert estimate.log_likelihood == pytest.approx(density - np.log(25) / 2)


def test_scoring_reaches_the_optimum_of_a_quasi_newton_search():
    likelihood = Likelihood(*CASES["warps"])
    found = likelihood.maximize({}, 1e-4)
    best = minimize(
        lambda theta: Estimate(likelihood, theta).loss,
        found.theta,
        method="L-BFGS-B",
        bounds=likelihood.bounds.T,
    )
    assert found.loss < best.fun + 0.01
