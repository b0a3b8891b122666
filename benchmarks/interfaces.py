"""Time and memory of the public names, called as users call them, at two sizes ten times apart.

``power`` is the exponent of the growth in CPU time, and ``needs`` that of the job itself. A row is
marked if it grows faster than that. Name sections on the command line to run only those.
"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu_time, run_sections, show
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skdoe
from skdoe import ActiveLearner, KrigingRegressor, ResponseSurface, metrics

NAMES = list("abcd")
BOX = dict.fromkeys(NAMES, (0, 1))
MIXED = skdoe.Space(
    BOX | {"plies": skdoe.Integer(2, 8), "alloy": skdoe.Categorical(["steel", "alu", "brass"])},
    [skdoe.Constraint({"a": 1, "b": 1}, high=1.2)],
)


def formula(X, a, b, c):
    return np.sin(a * X[:, 0]) + b * X[:, 1] * X[:, 2] + c


def data(n):
    rng = np.random.default_rng(n)
    X = rng.random((n, len(NAMES)))
    return pd.DataFrame(X, columns=NAMES), formula(X, 4, 2, 0) + rng.normal(0, 0.05, n)


def peak_megabytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def growth(name, job_of, n, needs):
    """Measure ``job_of(size)()`` at ``n`` and at ten times that."""
    small, large = job_of(n), job_of(10 * n)
    small()  # compiles and imports
    first, second = cpu_time(small), cpu_time(large)
    power = np.log10(second / first)
    return {
        "job": name,
        "n": n,
        "ms": 1e3 * first,
        "ms at 10 n": 1e3 * second,
        "MB at 10 n": peak_megabytes(large),
        "power": round(power, 1),
        "needs": needs,
        "": "too fast a growth" * bool(power > needs + 0.3),
    }


def regressors():
    """Return each regressor, and the exponent of the rows in the time of its fit."""
    nonlinear = skdoe.NonlinearRegressor(formula, [3, 1, 0])
    priors = {"a": stats.uniform(0, 6), "b": stats.norm(0, 3), "c": stats.norm(0, 3)}
    return [
        (KrigingRegressor(), 3),
        (skdoe.AnovaGPRegressor(), 3),
        (skdoe.LSSVR(), 3),
        (skdoe.RBFNetwork(), 3),
        (skdoe.NadarayaWatson(), 2),
        (nonlinear, 1),
        (ResponseSurface(), 1),
        (skdoe.TanhNetwork(random_state=0), 1),
        (skdoe.BayesianRegressor(formula, priors, tol=0.05, random_state=0), 1),
        (skdoe.ModelComparison([("formula", nonlinear), ("plane", ResponseSurface(1))]), 1),
    ]


def fitting():
    rows = [
        growth(type(model).__name__, lambda n, m=model: partial(m.fit, *data(n)), 40, needs)
        for model, needs in regressors()
    ]
    show("fit on n rows of 4 inputs", rows)


def predicting():
    (X, y), one_row, many_rows = data(60), [], []
    frame, array = X[:1], X.to_numpy()[:1]
    for model in [*(model for model, _ in regressors()), ActiveLearner(budget=16, random_state=0)]:
        name, named, plain = type(model).__name__, clone(model).fit(X, y), model.fit(X.values, y)
        calls = {
            "array": partial(plain.predict, array),
            "with std": partial(plain.predict, array, return_std=True),
            "DataFrame": partial(named.predict, frame),
            "Pipeline": partial(make_pipeline(StandardScaler().fit(X), plain).predict, frame),
        }
        one_row.append({"model": name} | {k: 1e6 * cpu_time(job) for k, job in calls.items()})
        predict = partial(named.predict, return_std=True)
        many_rows.append(growth(name, lambda n, f=predict: partial(f, data(n)[0]), 1000, 1))
    show("predict one row, in microseconds", one_row)
    show("predict n rows with std", many_rows)


def sampling():
    rows = []
    for kind, n, needs in [
        (skdoe.RandomSampler, 1000, 1),
        (skdoe.SobolSampler, 1000, 1),
        (skdoe.HaltonSampler, 1000, 1),
        (skdoe.NiederreiterSampler, 1000, 1),
        (skdoe.LatinHypercubeSampler, 1000, 1),
        (skdoe.MaximinSampler, 30, 2),
        (partial(skdoe.MinimaxSampler, effort=0.1), 10, 2),
        (partial(skdoe.OptimalSampler, ResponseSurface(1)), 12, 2),
    ]:
        box, mixed = kind(space=BOX, random_state=0), kind(space=MIXED, random_state=0)
        name = type(box).__name__
        rows += [
            growth(f"{name} sample", lambda n, s=box: partial(s.sample, n), n, needs),
            growth("  mixed, constrained", lambda n, s=mixed: partial(s.sample, n), n, needs),
            growth("  select 20 of n", lambda n, s=box: partial(s.select, data(n)[0], 20), 2000, 1),
        ]
    grid = skdoe.GridSampler()
    rows.append(growth("Grid transform", lambda n: partial(grid.fit_transform, data(n)[0]), 200, 2))
    for metric, needs in [
        (metrics.min_distance, 1),
        (metrics.fill_distance, 1),
        (metrics.spacing_cv, 1),
        (metrics.phi_p, 2),
        (metrics.maxpro, 2),
        (metrics.discrepancy, 2),
    ]:
        rows.append(growth(metric.__name__, lambda n, f=metric: partial(f, data(n)[0]), 200, needs))
    show("Designs of n points", rows)


def learning():
    def learner(*model_and_strategy, **options):
        return ActiveLearner(*model_and_strategy, **{"budget": 12, "random_state": 0} | options)

    def on_pool(estimator):
        return lambda n: partial(estimator.fit, *data(n))

    def quick(**options):
        return learner(Ridge(), "random", space=BOX, initial=skdoe.RandomSampler(), **options)

    def journalled(n):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "runs.csv")
            quick(budget=n, n_initial=2).open_journal(path).run(lambda **x: x["a"])

    def told(n):
        runs = data(n)
        return lambda: quick().tell(*runs)

    def asked(n):
        return lambda: learner(space=BOX).tell(*data(20)).ask(n)

    pipeline = make_pipeline(StandardScaler(), KrigingRegressor())
    search = GridSearchCV(learner(pipeline), {"strategy": ["random", "imse"]}, cv=2)
    rows = [
        growth(f"pool of n, {strategy}", on_pool(learner(None, strategy)), 3000, 1)
        for strategy in ["imse", "max_mse", "entropy", "ei"]
    ]
    rows += [
        growth("pool of n, committee", on_pool(learner(Ridge())), 3000, 1),
        growth("pool of n, Pipeline", on_pool(learner(pipeline)), 3000, 1),
        growth("pool of n, GridSearchCV", on_pool(search), 300, 1),
        growth("tell n runs", told, 500, 1),
        growth("ask n runs", asked, 3, 2),
        growth("journal n runs", lambda n: partial(journalled, n), 10, 1),
    ]
    show("Campaigns", rows)


def analysing():
    X, y = data(60)
    kriging, model = KrigingRegressor().fit(X, y), skdoe.NonlinearRegressor(formula, [4, 2, 0])

    def sobol(n):
        return partial(skdoe.sobol_indices, kriging, BOX, n_samples=n, random_state=0)

    def rehearsal(n):
        return partial(
            skdoe.evaluate_design, model, X[:12], lambda X: formula(np.asarray(X), 4, 2, 0),
            noise_std=0.05, n_repeats=n, random_state=0,
        )  # fmt: skip

    def weights(n):
        return partial(skdoe.optimal_weights, ResponseSurface(), candidates=data(n)[0])

    def climb(n):
        rng = np.random.default_rng(0)

        def peak(x):
            return rng.normal(-x @ x, 0.1)

        return partial(skdoe.kiefer_wolfowitz, peak, [1.0, 2.0], budget=n)

    def sampling_times(n):
        ode = skdoe.ODEModel(lambda t, x, k: [-x[0], x[0] - k * x[1]], [1, 0], 1)
        prior, blood = {"k": list(np.linspace(0.1, 0.3, n))}, skdoe.NonlinearRegressor(ode, [0.2])
        return skdoe.OptimalSampler(blood, 3, space=[(0, 24)], prior=prior, random_state=0).sample

    selector = skdoe.SensitivitySelector()
    rows = [
        growth("sobol_indices, n samples", sobol, 1024, 1),
        growth("src", lambda n: partial(skdoe.src, *data(n)), 300, 1),
        growth("pcc of ranks", lambda n: partial(skdoe.pcc, *data(n), rank=True), 200, 1),
        growth("SensitivitySelector", lambda n: partial(selector.fit, *data(n)), 30, 3),
        growth("evaluate_design, n repeats", rehearsal, 500, 1),
        growth("optimal_weights, n candidates", weights, 1000, 1),
        growth("ODE design, n prior values", sampling_times, 2, 1),
        growth("kiefer_wolfowitz, n runs", climb, 200, 1),
    ]
    show("Analyses", rows)


if __name__ == "__main__":
    run_sections(fitting, predicting, sampling, learning, analysing)
