"""Stochastic approximation finds optima that are known in closed form, with no tuning."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from skdoe import Integer, Real, kiefer_wolfowitz


def noisy(function, std, seed=0):
    rng = np.random.default_rng(seed)
    return lambda *x, **named: function(*x, **named) + std * rng.normal()


def valley(x):
    return -(x - [1, -2]) @ [[1, 0.9], [0.9, 1]] @ (x - [1, -2])


@pytest.mark.parametrize(
    ("function", "x0", "std", "optimum", "tolerance"),
    [
        (lambda x: -((x[0] - 2) ** 2), 0.0, 0.5, [2], 0.1),
        (lambda x: -((x[0] - 300) ** 2) / 100, 0.0, 0.5, [300], 1.5),
        (lambda x: -((x[0] - 3) ** 2) / 1000, 30.0, 0.01, [3], 0.5),
        (lambda x: -((x[0] - 1) ** 4), 30.0, 1.0, [1], 0.2),
        (lambda x: x[0] * np.exp(-x[0]), 3.0, 0.02, [1], 0.1),
        (lambda x: -np.dot([1, 100, 0.3], (x - 2) ** 2), [0, 0, 0], 0.3, [2, 2, 2], 0.2),
        (valley, [4, -4], 0.1, [1, -2], 0.4),
        (valley, [4, -4], 0.0, [1, -2], 1e-5),
    ],
)
def test_finds_the_optimum(function, x0, std, optimum, tolerance):
    result = kiefer_wolfowitz(noisy(function, std), x0)
    assert result.success
    np.testing.assert_allclose(result.x, optimum, atol=tolerance)
    assert result.fun == pytest.approx(function(result.x), abs=std / 2 + 1e-9)
    assert np.sqrt(result.noise) == pytest.approx(std, rel=0.5)


def test_error_falls_with_the_budget():
    def error(budget, seed):
        oracle = noisy(lambda x: x[0] * np.exp(-x[0]), 0.02, seed)
        return kiefer_wolfowitz(oracle, 2.0, budget=budget).x[0] - 1

    short, long = (np.linalg.norm([error(n, seed) for seed in range(5)]) for n in (60, 1200))
    assert long < short / 2  # theory: 20^(-1/3) = 0.37


@settings(max_examples=8)
@given(st.integers(-40, 40), st.integers(-200, 200))
def test_units_do_not_matter(x_power, y_power):
    x_unit, y_unit, oracle = 2.0**x_power, 2.0**y_power, noisy(valley, 0.1)
    expected = kiefer_wolfowitz(noisy(valley, 0.1), [4, -4], budget=60).x
    result = kiefer_wolfowitz(
        lambda x: -y_unit * oracle(x / x_unit), [4 * x_unit, -4 * x_unit], budget=60, maximize=False
    )
    np.testing.assert_allclose(result.x / x_unit, expected, rtol=1e-9)


def test_named_space_is_never_left_and_an_optimum_on_its_edge_is_found():
    oracle = noisy(lambda y, k: y - (np.log10(k) + 2) ** 2, 0.02)
    space = {"y": (0, 1), "k": Real(1e-5, 1, log=True)}
    result = kiefer_wolfowitz(oracle, {"k": 1, "y": 0.2}, space=space, budget=301)
    assert result.x.to_dict() == pytest.approx({"y": 1, "k": 0.01}, rel=0.05)
    assert result.runs["y (input)"].between(0, 1).all()
    assert result.runs.k.between(1e-5, 1).all()
    assert 295 < result.nfev == len(result.runs) <= 301
    assert result.path.shape == (result.nit + 1, 2)


def test_backs_away_from_failures():
    def oracle(x):
        return -((x[0] - 2) ** 2) if x[0] < 2.3 else 1 / 0

    result = kiefer_wolfowitz(noisy(oracle, 0.05), 1.0)
    assert result.x == pytest.approx([2], abs=0.05)
    assert "ZeroDivisionError: division by zero" in set(result.runs.error)


def test_unbounded_climb_is_no_success():
    assert not kiefer_wolfowitz(noisy(lambda x: x[0], 0.1), 1.0, budget=100).success


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"oracle": lambda x: 1 / 0}, "(?s)x0 failed.*ZeroDivisionError"),
        ({"x0": [np.nan]}, "NaN"),
        ({"x0": [[1], [2]]}, "one point"),
        ({"space": [(2, 3)]}, "x0 must lie in"),
        ({"space": [Integer(0, 3)]}, "continuous"),
        ({"budget": 3}, "at least 4"),
        ({"scale": [1, 2]}, "one per factor"),
        ({"maximize": "min"}, "True or False"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kiefer_wolfowitz(**{"oracle": np.sum, "x0": [1.0]} | options)


@pytest.mark.parametrize("failure", [lambda: np.nan, lambda: np.inf, lambda: 1 / 0])
def test_every_kind_of_failure_is_recorded_and_left_behind(failure):
    def oracle(x):
        return failure() if x[0] > 0.8 else (x[0] - 0.3) ** 2

    result = kiefer_wolfowitz(oracle, [0.78], space=[(0, 1)], maximize=False, budget=100)
    assert result.x == pytest.approx([0.3], abs=0.01)
    assert 0 < (result.runs.x0 > 0.8).sum() < 10
    assert list(result.runs.status == "failed") == list(result.runs.x0 > 0.8)


def test_a_climb_on_a_normal_factor_stays_finite():
    result = kiefer_wolfowitz(np.sum, [0.2], space=[stats.norm()], budget=200)
    assert result.x == pytest.approx([stats.norm.ppf(0.999)], rel=1e-4)
    assert result.runs.x0.abs().max() < 4
