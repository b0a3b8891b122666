"""Everyday calls, small and large, beside what a user would call without skdoe.

``speed`` is the peer's CPU time over skdoe's. Name sections on the command line to run only those.
"""

import warnings
from functools import partial

import numpy as np
import peers
from harness import cpu_time, run_sections, show
from scipy import optimize, stats
from scipy.integrate import solve_ivp
from scipy.spatial.distance import pdist
from scipy.stats import qmc
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import skdoe
from skdoe import metrics

D = 5
BOX = [(0, 2)] * D


def data(n):
    rng = np.random.default_rng(n)
    X = rng.random((n, D))
    return X, formula(X, 3, 2, 1) + rng.normal(0, 0.02, n)


def formula(X, a, k, b):
    return a * np.exp(-k * X[:, 0]) + b * X[:, 1] * X[:, 2]


def race(job, n, ours, peer_name, peer):
    ours(), peer()  # compiles and imports
    own, other = cpu_time(ours), cpu_time(peer)
    return {"job": job, "n": n, "ms": 1e3 * own, "peer": peer_name, "speed": other / own}


def designs():
    def from_scipy(engine, n):
        return qmc.scale(engine(D, rng=0).random(n), *np.transpose(BOX))

    rows = []
    for kind, engine in [
        (skdoe.SobolSampler, qmc.Sobol),
        (skdoe.HaltonSampler, qmc.Halton),
        (skdoe.LatinHypercubeSampler, qmc.LatinHypercube),
    ]:
        for n in 50, 100_000:
            ours = partial(kind(space=BOX, random_state=0).sample, n)
            rows.append(race(kind.__name__, n, ours, "SciPy", partial(from_scipy, engine, n)))
    for metric, peer in [
        (metrics.min_distance, lambda X: pdist(X).min()),
        (metrics.phi_p, lambda X: np.sum(pdist(X) ** -50.0) ** 0.02),
        (metrics.discrepancy, qmc.discrepancy),
    ]:
        for n in 50, 3000:
            X = data(n)[0]
            rows.append(race(metric.__name__, n, partial(metric, X), "SciPy", partial(peer, X)))
    show("Designs and their criteria", rows)


def parametric():
    def by_solve_ivp(t, ka, ke):
        options = {"method": "LSODA", "rtol": 1e-10, "atol": 1e-14}
        return solve_ivp(rates, (0, t[-1]), [1, 0], t_eval=t, args=(ka, ke), **options).y[1]

    def rates(t, x, ka, ke):
        return [-ka * x[0], ka * x[0] - ke * x[1]]

    curve, rows = skdoe.NonlinearRegressor(formula, [1, 1, 0]), []
    surface, network = skdoe.ResponseSurface(), skdoe.TanhNetwork(3, random_state=0)
    polynomial = make_pipeline(PolynomialFeatures(), LinearRegression())
    mlp = MLPRegressor(hidden_layer_sizes=[3], activation="tanh", solver="lbfgs", random_state=0)
    for n in 40, 20_000:
        X, y = data(n)
        fit = partial(optimize.curve_fit, formula, X, y, [1, 1, 0])
        rows.append(race("NonlinearRegressor", n, partial(curve.fit, X, y), "curve_fit", fit))
        for model, name, peer in (surface, "LinearRegression", polynomial), (network, "MLP", mlp):
            job = type(model).__name__
            rows += [
                race(job, n, partial(model.fit, X, y), name, partial(peer.fit, X, y)),
                race("  predict", n, partial(model.predict, X), name, partial(peer.predict, X)),
            ]
    t = np.geomspace(0.2, 24, 12)
    y = by_solve_ivp(t, 1.3, 0.2) + np.random.default_rng(0).normal(0, 0.01, len(t))
    ode = skdoe.NonlinearRegressor(skdoe.ODEModel(rates, [1, 0], 1), [1, 0.1])
    fit = partial(optimize.curve_fit, by_solve_ivp, t, y, [1, 0.1])
    rows.append(race("ODEModel", len(t), partial(ode.fit, t[:, None], y), "curve_fit", fit))
    show("Parametric fits", rows)


def kriging():
    rows = []
    for n in 15, 50, 150:
        (X, y), many = data(n), data(5000)[0]
        peer = peers.scikit_learn_model(X, y, True).set_params(n_restarts_optimizer=0)
        for kernel in "matern52", "auto":
            model = skdoe.KrigingRegressor(kernel)
            fit = partial(model.fit, X, y)
            rows += [
                race(kernel, n, fit, "libKriging", partial(peers.libkriging, X, y, True)),
                race(kernel, n, fit, "scikit-learn", partial(peer.fit, X, y)),
            ]
            for job, T in ("  std at one row", many[:1]), ("  std at 5,000", many):
                ours, theirs = (partial(m.predict, T, return_std=True) for m in (model, peer))
                rows.append(race(job, n, ours, "scikit-learn", theirs))
    show("Kriging", rows)


def sensitivity():
    def response(X):
        return formula(X, 3, 2, 1)

    def by_scipy(n):
        laws = [stats.uniform(0, 2)] * D
        return stats.sobol_indices(func=lambda X: response(X.T), n=n, dists=laws).bootstrap()

    rows = [
        race("sobol_indices", n, partial(skdoe.sobol_indices, response, BOX, n_samples=n),
             "SciPy", partial(by_scipy, n))
        for n in (256, 8192)
    ]  # fmt: skip
    show("Indices with intervals", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_sections(designs, parametric, kriging, sensitivity)
