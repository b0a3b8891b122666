"""Time and memory of the public names, at two sizes ten times apart.

``power`` is the exponent of the growth in CPU time, and ``needs`` that of the job itself. A row is
marked if it grows faster than that. Name sections on the command line to run only those.
"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from harness import cpu_time, run_sections, show
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from workloads import BOX, MIXED, data, formula, regressors

import skdoe
from skdoe import ActiveLearner, KrigingRegressor, ResponseSurface, metrics, plot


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


def fitting():
    rows = [
        growth(type(model).__name__, lambda n, m=model: partial(m.fit, *data(n)), 40, needs)
        for model, needs in regressors()
    ]
    show("fit on n rows of 4 inputs", rows)


def predicting():
    rows = []
    for model in [*(model for model, _ in regressors()), ActiveLearner(budget=16, random_state=0)]:
        predict = partial(model.fit(*data(60)).predict, return_std=True)
        name = type(model).__name__
        rows.append(growth(name, lambda n, f=predict: partial(f, data(n)[0]), 1000, 1))
    kriging = KrigingRegressor("matern52", separable=True).fit(*data(60))
    for name, method, needs in [
        ("predict_gradient", kriging.predict_gradient, 1),
        ("sample_y", kriging.sample_y, 3),
        ("KrigingParts", partial(skdoe.KrigingParts(kriging).predict, part="a"), 1),
        (
            "predict_effect",
            partial(skdoe.AnovaGPRegressor().fit(*data(60)).predict_effect, term="a"),
            1,
        ),
    ]:
        rows.append(growth(name, lambda n, f=method: partial(f, data(n)[0]), 200, needs))
    show("predict n rows, with std", rows)


def sampling():
    rows = []
    for kind, n, needs in [
        (skdoe.RandomSampler, 1000, 1),
        (skdoe.SobolSampler, 1000, 1),
        (skdoe.HaltonSampler, 1000, 1),
        (skdoe.NiederreiterSampler, 1000, 1),
        (skdoe.LatinHypercubeSampler, 1000, 1),
        (skdoe.MaximinSampler, 30, 2),
        (skdoe.MinimaxSampler, 10, 2),
        (partial(skdoe.OptimalSampler, ResponseSurface(1)), 12, 2),
        (partial(skdoe.OptimalSampler, KrigingRegressor(), criterion="I"), 10, 3),
    ]:
        box, mixed = kind(space=BOX, random_state=0), kind(space=MIXED, random_state=0)
        name = type(box).__name__
        rows += [
            growth(f"{name} sample", lambda n, s=box: partial(s.sample, n), n, needs),
            growth("  mixed, constrained", lambda n, s=mixed: partial(s.sample, n), n, needs),
            growth("  select 20 of n", lambda n, s=box: partial(s.select, data(n)[0], 20), 2000, 1),
        ]
    grid, composite = skdoe.GridSampler(), skdoe.CentralCompositeSampler(space=BOX)
    rows.append(growth("CentralCompositeSampler", lambda n: partial(composite.sample, n), 25, 1))
    rows.append(growth("Grid transform", lambda n: partial(grid.fit_transform, data(n)[0]), 200, 2))
    show("Designs of n points", rows)


def judging():
    def efficiency(X):
        return metrics.efficiency(X[::2], X[1::2], ResponseSurface())

    def compare_designs(X):
        return metrics.compare_designs({"random": X}, projections=[1])

    rows = []
    for metric, needs in [
        (metrics.min_distance, 1),
        (metrics.fill_distance, 1),
        (metrics.spacing_cv, 1),
        (metrics.phi_p, 2),
        (metrics.maxpro, 2),
        (metrics.discrepancy, 2),
        (metrics.mesh_ratio, 1),
        (metrics.star_discrepancy_bounds, 1),
        (efficiency, 1),
        (compare_designs, 2),
    ]:
        rows.append(growth(metric.__name__, lambda n, f=metric: partial(f, data(n)[0]), 200, needs))
    show("Criteria of n points", rows)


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
        for strategy in ["imse", "max_mse", "entropy", "d_optimal", "ei", skdoe.DualControl()]
    ]
    rivals = skdoe.ModelComparison([("plane", ResponseSurface(1)), ("bowl", ResponseSurface(2))])
    curvature = learner(skdoe.NadarayaWatson(), skdoe.CurvatureDensity(), space={"a": (0, 1)})
    rows += [
        growth(
            f"pool of n, {strategy}",
            on_pool(learner(rivals, strategy, budget=20, n_initial=17)),
            3000,
            1,
        )
        for strategy in (skdoe.BoxHill(), skdoe.AtkinsonFedorov())
    ]
    rows += [
        growth("pool of n, CurvatureDensity", on_pool(curvature), 3000, 1),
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

    def bayesian(function):
        def job_of(n):
            priors = {f"{k}": stats.norm() for k in range(n)}
            return partial(function, lambda T: -50 * (T * T).sum(axis=1), priors, vectorized=True)

        return job_of

    def strategies(n):
        learner = ActiveLearner(ResponseSurface(1), budget=12)
        curves = partial(skdoe.compare_strategies, learner, ["random", "imse"], X, y, n_repeats=n)
        return lambda: [summary(curves()) for summary in (skdoe.curve_bands, skdoe.runs_saved)]

    selector = skdoe.SensitivitySelector()
    rows = [
        growth("sobol_indices, n samples", sobol, 1024, 1),
        growth("src", lambda n: partial(skdoe.src, *data(n)), 300, 1),
        growth("pcc of ranks", lambda n: partial(skdoe.pcc, *data(n), rank=True), 200, 1),
        growth("SensitivitySelector", lambda n: partial(selector.fit, *data(n)), 30, 3),
        growth("evaluate_design, n repeats", rehearsal, 500, 1),
        growth("optimal_weights, n candidates", weights, 1000, 1),
        growth("ODE design, n prior values", sampling_times, 2, 1),
        growth("estimate_evidence, n parameters", bayesian(skdoe.estimate_evidence), 2, 2),
        growth("sample_posterior, n parameters", bayesian(skdoe.sample_posterior), 2, 2),
        growth("compare_strategies, n repeats", strategies, 2, 1),
        growth("kiefer_wolfowitz, n runs", climb, 200, 1),
    ]
    show("Analyses", rows)


def drawing():
    """Each picture is of n runs, repeats or draws, and is rendered."""
    from matplotlib import pyplot

    def fitted(model):
        return lambda n: (clone(model).fit(*data(n)), *data(n))

    def rehearsal(n):
        X, y = data(12)
        return [skdoe.evaluate_design(ResponseSurface(1), X, lambda _: y, noise_std=1, n_repeats=n)]

    def curves(n):
        learner = ActiveLearner(Ridge(), budget=12)
        return [skdoe.compare_strategies(learner, ["random"], *data(60), n_repeats=n // 10)]

    def rendered(draw, arguments_of, n):
        arguments = arguments_of(n)
        return lambda: (draw(*arguments).figure_.canvas.draw(), pyplot.close("all"))

    curve = skdoe.NonlinearRegressor(formula, [4, 2, 0])
    rivals = skdoe.ModelComparison([("formula", curve), ("plane", ResponseSurface(1))])
    rows = [
        growth(draw.__self__.__name__, partial(rendered, draw, arguments_of), 30, 1)
        for draw, arguments_of in [
            (plot.DesignDisplay.from_design, lambda n: data(n)[:1]),
            (plot.PredictionDisplay.from_estimator, fitted(KrigingRegressor())),
            (plot.LeaveOneOutDisplay.from_estimator, fitted(KrigingRegressor())),
            (plot.EffectDisplay.from_estimator, lambda n: fitted(skdoe.AnovaGPRegressor())(n)[:2]),
            (plot.ConfidenceRegionDisplay.from_estimator, lambda n: fitted(curve)(n)[:1]),
            (plot.ModelProbabilityDisplay.from_estimator, fitted(rivals)),
            (plot.ProgressDisplay.from_estimator, lambda n: [ActiveLearner().tell(*data(n))]),
            (plot.SensitivityDisplay.from_result, lambda n: [skdoe.src(*data(n))]),
            (plot.PosteriorDisplay.from_result, lambda n: data(n)[:1]),
            (plot.MonteCarloDisplay.from_result, rehearsal),
            (plot.LearningCurveDisplay.from_result, curves),
            (
                plot.EquivalenceDisplay.from_result,
                lambda n: [skdoe.optimal_weights(curve, candidates=data(n)[0])],
            ),
        ]
    ]
    show("Displays", rows)


if __name__ == "__main__":
    run_sections(fitting, predicting, sampling, judging, learning, analysing, drawing)
