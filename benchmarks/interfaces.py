"""The same jobs through each way that users call them, and on one core against all.

Run it with the number of BLAS threads left at its default. Name sections on the command line to
run only those.
"""

from functools import partial

from harness import run_sections, show, timed
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from workloads import BOX, data, regressors

import skdoe
from skdoe import ActiveLearner, KrigingRegressor


def models():
    return [*(model for model, _ in regressors()), ActiveLearner(budget=16, random_state=0)]


def seconds(job, repeats=5):
    job()  # compiles, imports and starts workers
    return timed(job, repeats, budget=1.0)[0]


def fitting():
    (X, y), rows = data(60), []
    for model in models():
        unscaled = make_pipeline(StandardScaler(with_mean=False, with_std=False), model)
        one_split = GridSearchCV(model, {}, cv=[(range(len(y)), range(10))], refit=False)
        calls = {
            "array": partial(model.fit, X.to_numpy(), y),
            "DataFrame": partial(model.fit, X, y),
            "Pipeline": partial(unscaled.fit, X, y),
            "GridSearchCV": partial(one_split.fit, X, y),
        }
        rows.append(
            {"model": type(model).__name__} | {k: 1e3 * seconds(f) for k, f in calls.items()}
        )
    show("One fit on 60 rows, in milliseconds", rows)


def predicting():
    (X, y), rows = data(60), []
    frame, array = X[:1], X.to_numpy()[:1]
    for model in models():
        named, plain = clone(model).fit(X, y), model.fit(X.to_numpy(), y)
        calls = {
            "array": partial(plain.predict, array),
            "with std": partial(plain.predict, array, return_std=True),
            "DataFrame": partial(named.predict, frame),
            "Pipeline": partial(make_pipeline(StandardScaler().fit(X), plain).predict, frame),
        }
        rows.append(
            {"model": type(model).__name__} | {k: 1e6 * seconds(f, 50) for k, f in calls.items()}
        )
    show("One row's prediction, in microseconds", rows)


def threads():
    def speed(job):
        """Alternate, so that a slow spell of the machine strikes both."""
        one, default = [], []
        for _ in range(3):
            with threadpool_limits(1):
                one.append(seconds(job, 3))
            default.append(seconds(job, 3))
        return min(one) / min(default)

    rows, many = [], data(2000)[0]
    for model in models():
        row = {"model": type(model).__name__}
        row |= {f"fit {n}": speed(partial(model.fit, *data(n))) for n in (30, 200)}
        rows.append(row | {"std at 2,000": speed(partial(model.predict, many, return_std=True))})
    show("Speed with the default BLAS threads, over that with one", rows)


def jobs():
    X, y = data(200)
    learner = ActiveLearner(budget=30, random_state=0)

    def search(n_jobs):
        return GridSearchCV(learner, {"strategy": ["max_mse", "imse"]}, cv=3, n_jobs=n_jobs).fit(
            X, y
        )

    def compare_strategies(n_jobs):
        return skdoe.compare_strategies(learner, ["imse"], X, y, n_repeats=4, n_jobs=n_jobs)

    def evaluate_design(n_jobs):
        options = {"noise_std": 0.05, "n_repeats": 128, "n_jobs": n_jobs, "random_state": 0}
        return skdoe.evaluate_design(KrigingRegressor(), X[:20], lambda _: y[:20], **options)

    def comparison(n_jobs):
        bayesian = next(m for m in models() if isinstance(m, skdoe.BayesianRegressor))
        return skdoe.ModelComparison([("a", bayesian), ("b", bayesian)], n_jobs=n_jobs).fit(X, y)

    def busy_oracle(n_jobs):
        def simulate(**point):
            return sum(k * point["a"] for k in range(5_000_000))

        return ActiveLearner(space=BOX, budget=16, batch_size=2, n_jobs=n_jobs).run(simulate)

    rows = []
    for job in search, compare_strategies, evaluate_design, comparison, busy_oracle:
        one, two = (seconds(partial(job, n_jobs), 2) for n_jobs in (1, 2))
        rows.append({"job": job.__name__, "seconds": one, "speed with n_jobs=2": one / two})
    show("Two workers", rows)


if __name__ == "__main__":
    run_sections(fitting, predicting, threads, jobs)
