import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from skdoe import (
    ActiveLearner,
    DOptimal,
    ExpectedImprovement,
    NonlinearRegressor,
    RandomSampler,
    ResponseSurface,
    TanhNetwork,
    compare_strategies,
    curve_bands,
    evaluate_design,
    runs_saved,
)

X = np.linspace(0.2, 3, 8)[:, None]
TEST = np.array([[0.0], [1.5], [4.0]])


def decay(X, a, k):
    return a * np.exp(-k * X[:, 0])


def evaluate(model, truth=lambda X: decay(X, 3, 0.7), **options):
    options = {"noise_std": 0.1, "X_test": TEST, "n_repeats": 30, "random_state": 0} | options
    return evaluate_design(model, X, truth, **options)


def test_a_line_has_its_textbook_variance_and_bias():
    noise = np.linspace(0.1, 0.5, 8)
    result = evaluate(ResponseSurface(1), lambda X: X[:, 0] ** 2, noise_std=noise, n_repeats=40_000)
    solver, G = np.linalg.pinv(np.hstack([X**0, X])), np.hstack([TEST**0, TEST])
    cov, bias = solver * noise**2 @ solver.T, G @ solver @ X[:, 0] ** 2 - TEST[:, 0] ** 2
    table = result.summary()
    np.testing.assert_allclose(table["std"], np.sqrt(np.diag(cov)), rtol=0.02)
    np.testing.assert_allclose(table["97.5%"] - table["true"], 1.96 * table["std"], rtol=0.03)
    np.testing.assert_allclose(result.bias, bias, atol=0.01)
    np.testing.assert_allclose(result.mse, bias**2 + np.diag(G @ cov @ G.T), rtol=0.01)


@pytest.mark.parametrize(
    "model",
    [
        NonlinearRegressor(decay, [1, 1]),
        NonlinearRegressor(decay, [1, 0.1], bounds={"k": (0, 0.7)}, noise=np.arange(1.0, 9)),
        NonlinearRegressor(lambda X, a, k: decay(X, float(a), k), [1, 1]),
        ResponseSurface(2, noise=np.arange(1.0, 9)),
    ],
)
def test_batched_fits_equal_fits_in_turn(model):
    together, in_turn = evaluate(model), evaluate(make_pipeline(model))
    np.testing.assert_allclose(together.params, in_turn.params, atol=1e-5)
    np.testing.assert_allclose(together.mse, in_turn.mse, rtol=1e-4)
    assert together.n_failed == 0


@pytest.mark.parametrize("n_hidden", [1, 2])
def test_a_network_is_judged_as_its_own_fit_would_be(n_hidden):
    model, options = TanhNetwork(n_hidden, n_starts=4), {"n_repeats": 12, "X_test": X}
    own, in_turn = (
        evaluate(m, lambda X: 2 * np.tanh(2 * X[:, 0] - 3), **options)
        for m in (model, make_pipeline(model))
    )
    np.testing.assert_allclose(own.mse, in_turn.mse, rtol=0.02)


def test_any_estimator():
    np.testing.assert_allclose(
        evaluate(LinearRegression()).params, evaluate(ResponseSurface(1)).params
    )
    trees = evaluate(ExtraTreesRegressor(2), X_test=None, n_repeats=40)
    assert trees.params.shape == (40, 0)
    assert trees.summary().empty
    assert trees.mse.mean() == pytest.approx(0.01, rel=0.2)  # they interpolate the noise


def test_diverged_fits_are_counted():
    # The estimate is the logarithm of the mean, which is negative in 16% of the experiments.
    model = NonlinearRegressor(lambda X, a, b: b + np.exp(a) * (X[:, 0] > 1.6), [0, 0])
    result = evaluate(model, lambda X: 1.0 * (X[:, 0] > 1.6), noise_std=2**0.5, n_repeats=4000)
    assert result.n_failed == np.isnan(result.params[:, 0]).sum()
    assert result.n_failed / 4000 == pytest.approx(0.1587, abs=0.015)
    assert result.summary().loc["a", "50%"] == pytest.approx(0, abs=0.06)


def compare(**options):
    learner = ActiveLearner(ResponseSurface(2), space={"y": (-1, 1)}, budget=18, batch_size=6)
    options = {"noise_std": 0.1, "n_repeats": 2, "random_state": 0} | options
    return compare_strategies(learner, ["random", DOptimal()], oracle=lambda y: y**2, **options)


def assert_same_with_two_jobs():
    # Workers cannot import this module, and a lambda travels by value.
    curve = NonlinearRegressor(lambda X, a, k: a * np.exp(-k * X[:, 0]), [1, 1])
    for model, n in [(curve, 900), (LinearRegression(), 6)]:
        one, two = (evaluate(model, n_repeats=n, n_jobs=n_jobs) for n_jobs in (1, 2))
        np.testing.assert_array_equal(one.params, two.params)
        np.testing.assert_array_equal(one.mse, two.mse)
    pd.testing.assert_frame_equal(compare(n_jobs=1), compare(n_jobs=2), check_exact=True)


def test_n_jobs_changes_nothing():
    with joblib.parallel_config(backend="threading"):
        assert_same_with_two_jobs()


def test_a_dask_cluster_changes_nothing(tmp_path):
    options = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "local_directory": tmp_path,
    }
    with (
        LocalCluster(
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert_same_with_two_jobs()


def test_curves_are_paired(capsys):
    curves = compare(verbose=True)
    assert "Campaigns" in capsys.readouterr().err
    assert list(curves) == ["strategy", "repeat", "n_runs", "error", "best_y"]
    errors = curves.pivot(index=["n_runs", "repeat"], columns="strategy", values="error")
    assert errors.index.unique("n_runs").tolist() == [6, 12, 18]
    np.testing.assert_array_equal(errors.loc[6, "random"], errors.loc[6, "DOptimal"])
    assert errors.loc[18].stack().nunique() == 4


def test_leverage_saves_runs_on_a_pool():
    rng = np.random.default_rng(0)
    pool = rng.standard_t(3, (400, 2))
    learner = ActiveLearner(
        ResponseSurface(1, fit_intercept=False), budget=24, batch_size=4, initial=RandomSampler()
    )
    curves = compare_strategies(
        learner,
        {"random": "random", "D": "d_optimal"},
        pool,
        pool @ [1, 2],
        noise_std=1,
        n_repeats=30,
        n_checkpoints=4,
        random_state=0,
    )
    assert runs_saved(curves).loc["D", "low"] > 0
    final = curve_bands(curves).query("n_runs == 24").set_index("strategy")
    assert final.loc["D", "high"] < final.loc["random", "error"]


def test_runs_saved_on_known_curves():
    n_runs = np.arange(10, 101)
    curves = pd.concat(
        pd.DataFrame({"strategy": name, "repeat": k, "n_runs": n_runs, "error": luck * c / n_runs})
        for name, c in [("good", 0.6), ("random", 1), ("bad", 1.25)]
        for k, luck in enumerate([0.5, 1, 2])
    )
    table = runs_saved(curves)
    for column in ("saved", "low", "high"):  # luck is shared, so pairing removes it
        np.testing.assert_allclose(table[column], [40, 0, -20], atol=0.01)
    band = curve_bands(curves).query("strategy == 'random' and n_runs == 10").iloc[0]
    assert band["high"] == pytest.approx(0.1 * 2 ** (4.3027 / 3**0.5), rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise_std": -1}, "noise_std"),
        ({"X_test": [1, 2]}, "2-D"),
        ({"truth": lambda X: X[:2]}, "one finite response per row"),
        ({"n_repeats": 0}, "n_repeats"),
        ({"model": NonlinearRegressor(lambda X, a, b: a * b * X[:, 0], [1, 1])}, "a and b are not"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**{"model": ResponseSurface()} | options)


def test_a_baseline_is_judged_in_the_direction_of_its_rivals():
    learner = ActiveLearner(space=[(0, 1)], n_initial=4, budget=6, random_state=0)
    strategies = {"random": "random", "ei": ExpectedImprovement(maximize=False)}
    curves = compare_strategies(learner, strategies, oracle=lambda x: x[0], n_repeats=1)
    best = curves.pivot(index="n_runs", columns="strategy", values="best_y")
    assert best.loc[4, "random"] == best.loc[4, "ei"] < 0.25
    assert best["random"].is_monotonic_decreasing


def test_strategies_are_compared_on_an_unfitted_ensemble():
    learner = ActiveLearner(ExtraTreesRegressor(3), space=[(0, 1)], n_initial=4, budget=5)
    curves = compare_strategies(learner, ["random"], oracle=lambda x: x[0], n_repeats=1)
    assert curves["n_runs"].tolist() == [4, 5]
