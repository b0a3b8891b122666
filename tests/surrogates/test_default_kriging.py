"""The default blend: invariances, accuracy beside one kernel, and honest intervals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skdoe import AnovaGPRegressor, KrigingRegressor, LatinHypercubeSampler, datasets


def split(function, n, d, seed=0):
    X = LatinHypercubeSampler(space=[(0, 1)] * d, random_state=seed).sample(n)
    X_test = np.random.default_rng(seed).random((500, d))
    return X, function(X), X_test, function(X_test)


def on_cube(simulator):
    return lambda U: simulator(simulator.space.from_unit(U))


@given(
    seed=st.integers(0, 1000),
    y_map=st.sampled_from([(1e6, 1e9), (1e-6, 0), (1e-150, 0), (1e100, 1e100)]),
    x_map=st.sampled_from([(1, 0), (1e-9, 0), (1e4, -3e5)]),
)
def test_units_offsets_and_row_order_do_not_matter(seed, y_map, x_map):
    X, y, X_test, _ = split(
        lambda X: np.sin(6 * X[:, 0]) + X[:, -1], 8 + seed % 10, 1 + seed % 2, seed
    )
    mean, std = KrigingRegressor().fit(X, y).predict(X_test, return_std=True)
    order = np.random.default_rng(seed).permutation(len(y))
    model = KrigingRegressor().fit(np.polyval(x_map, X[order]), np.polyval(y_map, y[order]))
    mapped_mean, mapped_std = model.predict(np.polyval(x_map, X_test), return_std=True)
    np.testing.assert_allclose((mapped_mean - y_map[1]) / y_map[0], mean, atol=1e-5)
    # A variance is a difference of nearly equal numbers, so a std keeps half the digits.
    np.testing.assert_allclose(mapped_std / y_map[0], std, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("function", "n", "d", "gain"),
    [
        (on_cube(datasets.ishigami), 100, 3, 5),
        (on_cube(datasets.borehole), 80, 8, 4),
        (on_cube(datasets.sobol_g), 160, 8, 2),
        (lambda X: np.sin(X @ [3, -2, 4, 1, 2]), 60, 5, 20),
        (lambda X: np.log(X[:, 0] + 0.01) + X[:, 1], 30, 2, 10),
        (lambda X: np.exp(X[:, 0]) * np.sin(5 * X[:, 0]), 12, 1, 50),
        (on_cube(datasets.piston), 400, 7, 1.3),
    ],
    ids=["ishigami", "borehole", "kinks", "ridge", "skewed input", "smooth", "subsets"],
)
def test_beats_one_kernel_with_honest_intervals(function, n, d, gain):
    X, y, X_test, truth = split(function, n, d)
    mean, std = KrigingRegressor().fit(X, y).predict(X_test, return_std=True)
    single = KrigingRegressor("matern52").fit(X, y).predict(X_test)
    assert gain * np.linalg.norm(mean - truth) < np.linalg.norm(single - truth)
    assert np.mean(np.abs(mean - truth) <= 1.96 * std) >= 0.85


@pytest.mark.parametrize("seed", range(12))
def test_tells_noise_from_fast_signal(seed):
    rng = np.random.default_rng(seed)
    X, y, X_test, truth = split(lambda X: np.sin(70 * X[:, 0]) + 2 * X[:, 0], 100, 1, seed)
    assert KrigingRegressor().fit(X, y + rng.normal(0, 0.05, 100)).score(X_test, truth) > 0.98
    noise = KrigingRegressor().fit(rng.random((60, 2)), rng.normal(size=60))
    assert np.std(noise.predict(rng.random((200, 2)))) < 0.45


def test_tied_extremes_do_not_attract_the_response_warp():
    X, y, *_ = split(lambda X: 1.0 * (X[:, 0] > 0.3), 40, 1)
    assert KrigingRegressor().fit(X, y).summary().models.response_warp.abs().max() < 0.5


def test_an_exact_line_gives_no_warning():
    x = np.linspace(0, 1, 30)
    X = np.column_stack([x, np.random.default_rng(0).random(30)])
    mean, std = KrigingRegressor().fit(X, 2 * x + 1).predict([[0.51, 0.3]], return_std=True)
    assert mean == pytest.approx(2.02, abs=1e-5)
    assert 0 <= std < 1e-3


def test_the_blend_is_one_consistent_posterior():
    X, y, X_test, _ = split(on_cube(datasets.hartmann6), 60, 6)
    model = KrigingRegressor().fit(X, y)
    assert len(model.summary().models) > 1
    cov = model.posterior().cov(X_test[:30])
    np.testing.assert_allclose(np.sqrt(cov.diagonal()), model.predict(X_test[:30], True)[1])
    assert np.linalg.eigvalsh(cov).min() > 0


def test_summary_ranks_the_inputs():
    X, y, *_ = split(on_cube(datasets.ishigami), 150, 3)
    summary = KrigingRegressor().fit(pd.DataFrame(X, columns=list("abc")), y).summary()
    np.testing.assert_allclose(
        summary.inputs.importance[list("abc")], datasets.ishigami.sobol.total, atol=0.08
    )
    assert summary.models.structure[0] == "anova"
    assert summary.q2 > 0.999
    assert "importance" in str(summary)


@pytest.mark.parametrize("share", [0.3, 0.7, 1.0])
def test_skewed_noise_with_many_zeros_keeps_its_mean_and_variance(share):
    rng = np.random.default_rng(0)
    X = rng.random((200, 1))
    y = (rng.random(200) < share) * rng.exponential(1 + X[:, 0])
    model = KrigingRegressor().fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)
    assert model.noise_ == pytest.approx(y.var(), rel=0.3)


def test_large_lognormal_noise_keeps_the_response_warp():
    rng = np.random.default_rng(0)
    X = rng.random((150, 2))
    mean = np.exp(4 * X[:, 0] + np.sin(4 * X[:, 1]))
    model = KrigingRegressor().fit(X, mean * np.exp(rng.standard_normal(150) - 0.5))
    assert np.median(np.abs(model.predict(X) / mean - 1)) < 0.3


def test_a_weak_signal_in_noise_is_kept_and_covered():
    errors, covered = [], []
    for seed in range(10):
        X, y, X_test, truth = split(lambda X: X[:, 0], 100, 3, seed)
        model = KrigingRegressor().fit(X, np.random.default_rng(seed).normal(y, 0.8))
        mean, std = model.predict(X_test, return_std=True)
        errors.append(np.sqrt(np.mean((mean - truth) ** 2)) / truth.std())
        covered.append(np.abs(mean - truth) <= 1.96 * std)
    assert np.mean(errors) < 0.8
    assert np.mean(covered) > 0.9


def test_noisy_responses_cut_at_zero_are_fitted_as_well_as_by_one_kernel():
    scores = []
    for rng in map(np.random.default_rng, range(8)):
        X, X_test = rng.random((2, 150, 2))
        y = np.maximum(rng.normal(7 * X[:, 0] ** 3, 3), 0)
        truth = np.maximum(rng.normal(7 * X_test[:, 0] ** 3, 3, (2000, 150)), 0).mean(axis=0)
        models = (KrigingRegressor(name).fit(X, y) for name in ("auto", "matern52"))
        scores.append([model.score(X_test, truth) for model in models])
    blend, single = np.mean(scores, axis=0)
    assert blend > single - 0.05


@pytest.mark.parametrize("model", [KrigingRegressor(), AnovaGPRegressor()])
@pytest.mark.parametrize("decades", [6, 12])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_last_decades_of_an_input_do_not_pass_for_noise(model, decades, sign):
    for seed in range(10):
        U = np.random.default_rng(seed).random((230, 2))
        U[:30, 0] = [0, 1, *np.clip(1.15 * U[2:30, 0] - 0.1, 0, 1)]
        X = np.column_stack([sign * 10 ** (decades * (U[:, 0] - 1)), U[:, 1]])
        y = np.sin(6 * U[:, 0]) + U[:, 1]
        assert model.fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.999


@pytest.mark.parametrize(
    ("function", "n", "d", "seed"),
    [
        (lambda X: np.sin(9 * X[:, 0] ** 2), 10, 1, 6),
        (lambda X: np.abs(X[:, 0] - 0.4) + X[:, 1] ** 2, 60, 2, 3),
    ],
)
def test_a_sure_kernel_of_little_weight_does_not_narrow_the_intervals(function, n, d, seed):
    X, X_test = np.split(np.random.default_rng(seed).random((n + 500, d)), [n])
    mean, std = KrigingRegressor().fit(X, function(X)).predict(X_test, return_std=True)
    assert np.mean(np.abs(mean - function(X_test)) < 1.96 * std) > 0.7


@pytest.mark.parametrize("seed", range(6))
def test_a_response_that_hugs_a_floor_is_not_overshot(seed):
    X = np.random.default_rng(seed).random((560, 2))
    y = X.prod(axis=1) ** 4
    assert KrigingRegressor().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.98
