"""Every function of rows that a user writes gets the same table, and the same advice."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skdoe import (
    BayesianRegressor,
    Categorical,
    GridSampler,
    NonlinearRegressor,
    ODEModel,
    OptimalSampler,
    ResponseSurface,
    SobolSampler,
    Space,
    estimate_evidence,
    evaluate_design,
    sobol_indices,
)

SQUARE = {"a": (0, 1), "b": (0, 1)}
FAN = {"a": (0, 1), "blades": Categorical([1, 2, 4]), "coated": Categorical([True, False])}
USES = {
    "constraint": lambda f: SobolSampler(space=Space(SQUARE, [f])).sample(4),
    "model": lambda f: sobol_indices(f, SQUARE, n_samples=32),
    "truth": lambda f: evaluate_design(
        ResponseSurface(1), GridSampler(space=SQUARE).sample(4), f, noise_std=1, n_repeats=4
    ),
}


@pytest.mark.parametrize("name", USES)
def test_function_of_one_point_is_refused_with_the_working_form(name):
    def point(a, b):
        return a + b < 1.5

    with pytest.raises(TypeError, match=rf"{name} must take many rows.*function of \(a, b\)"):
        USES[name](point)
    USES[name](functools.wraps(point)(lambda X: point(X["a"], X["b"])))


def test_constraint_computes_with_numeric_levels():
    space = Space(FAN, [lambda X: (X["a"] * X["blades"] < 1) & (~X["coated"] | (X["blades"] > 1))])
    X = SobolSampler(space=space, random_state=0).sample(64)
    assert X["blades"].dtype == "category"
    assert all(a * n < 1 and (n > 1 or not coated) for a, n, coated in X.to_numpy())
    assert set(X["blades"]) == {1, 2, 4}


def test_sobol_indices_of_a_formula_in_numeric_levels():
    table = sobol_indices(lambda X: X["blades"] + 2 * X["coated"], FAN, random_state=0)
    np.testing.assert_allclose(table["first"], [0, 14 / 23, 9 / 23], atol=0.01)


def test_truth_computes_with_numeric_levels():
    design = SobolSampler(space=FAN, random_state=0).sample(16)
    result = evaluate_design(
        ResponseSurface(1), design, lambda X: X["a"] + 2 * X["blades"], noise_std=1e-6, n_repeats=4
    )
    assert result.mse.max() < 1e-9


def test_a_robust_design_calls_the_function_for_all_prior_values_at_once():
    def n_calls(values):
        calls = []
        model = NonlinearRegressor(lambda X, k: calls.append(k) or np.exp(-k * X[:, 0]), {"k": 1})
        OptimalSampler(model, space={"t": (0, 5)}, prior={"k": values}, random_state=0).sample(1)
        return len(calls)

    assert n_calls(np.linspace(0.5, 2, 60)) < 3 * n_calls([0.5, 2.0])


def decay(X, a, k):
    return a * np.exp(-k * X[:, 0])


DECAY_PRIORS = {"a": stats.uniform(0, 5), "k": stats.uniform(0, 1)}
FORMULAS = pytest.mark.parametrize(
    "estimate",
    [
        lambda f, X, y: NonlinearRegressor(f, [1, 0.1]).fit(X, y).params_,
        lambda f, X, y: (
            BayesianRegressor(f, DECAY_PRIORS, noise=1e-4, tol=0.1, random_state=0)
            .fit(X, y)
            .samples_.mean()
        ),
    ],
    ids=["least squares", "Bayesian"],
)


@pytest.mark.parametrize("name", USES)
def test_array_indexing_of_named_rows_is_explained(name):
    with pytest.raises(TypeError, match=rf"{name} gets named rows.*X\['a'\]"):
        USES[name](lambda X: X[:, 0] < 2)


@FORMULAS
def test_a_formula_gets_numeric_levels_by_value(estimate):
    t = np.array([0, 5, 10, 30, 60])
    found = estimate(decay, pd.DataFrame({"t": pd.Categorical(t)}), 2 * np.exp(-0.05 * t))
    np.testing.assert_allclose(found, [2, 0.05], rtol=0.01)


def test_a_design_gets_numeric_levels_by_value():
    space = {"t": Categorical([0, 5, 10, 30, 60])}
    design = OptimalSampler(NonlinearRegressor(decay, [2, 0.1]), space=space).sample(2)
    assert design["t"].tolist() == [0, 10]  # the second run is at 1 / k


def test_a_formula_gets_labels_only_in_a_stated_order():
    model, y = NonlinearRegressor(lambda X, a, b: a + b * X[:, 0], [0, 0]), [1, 3, 1, 3]
    labels = ["steel", "alu"] * 2
    model.fit(pd.DataFrame({"alloy": pd.Categorical(labels, labels[:2])}), y)
    np.testing.assert_allclose(model.params_, [1, 2])
    with pytest.raises(TypeError, match=r"'alloy' holds text.*Categorical"):
        model.fit(pd.DataFrame({"alloy": labels}), y)


@FORMULAS
def test_a_formula_may_convert_its_units_in_place(estimate):
    def in_place(X, a, k):
        X /= 60
        k *= 60
        return decay(X, a, k)

    X = np.linspace(0, 60, 8)[:, None]
    np.testing.assert_allclose(estimate(in_place, X, decay(X, 2, 0.05)), [2, 0.05], rtol=0.01)


def test_an_ode_may_convert_its_units_in_place():
    def rhs(t, x, k):
        k /= 60
        return [-k * x[0]]

    k, t = np.arange(1.0, 7)[:, None], np.array([10.0, 30])
    np.testing.assert_allclose(ODEModel(rhs, [1])(t, k), np.exp(-k * t / 60), rtol=1e-7)


def test_many_stiff_systems_take_the_steps_of_one():
    calls = []

    def robertson(t, x, k):
        calls.append(t)
        first, second = k * x[0] - 1e4 * x[1] * x[2], 3e7 * x[1] ** 2
        return [-first, first - second, second]

    ode = ODEModel(robertson, [1, 0, 0], rtol=1e-8)
    ode([1e3], 0.04)
    alone = len(calls)
    ode([1e3], np.linspace(0.04, 0.05, 5)[:, None])
    assert len(calls) - alone < 2 * alone


TIMES = np.arange(4.0)[:, None]


def fitted(func, params=(1, 1), **options):
    return NonlinearRegressor(func, list(params), **options).fit(TIMES, decay(TIMES, 2, 0.5))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: fitted(decay, [1]), r"called as func\(X, a\).*missing.*'k'"),
        (lambda: fitted(decay, [1, 1, 1]), "too many"),
        (lambda: fitted(lambda X, a, k: a * X["t"]), r"float array.*X\[:, 0\]"),
        (
            lambda: fitted(
                decay, jac=lambda X, a, k: np.c_[decay(X, 1, k), X[:, 0] * decay(X, a, k)]
            ),
            r"jac is not the derivative of func by \['k'\]",
        ),
        (lambda: fitted(decay, [0.5, 5], bounds=[(0, 3), (1, 10)]), "may be .lows, highs."),
        (lambda: ODEModel(lambda x, t, k: [-k * x[0]], [1]), "time first"),
        (
            lambda: fitted(ODEModel(lambda t, x, k: [-k * x[0]], [1])),
            "rhs must take t, x, then the 2",
        ),
        (
            lambda: fitted(ODEModel(lambda t, x, a, k: [-k], [1], lambda x: x[0])),
            "observe must take x",
        ),
        (lambda: estimate_evidence(lambda a, k: 0, DECAY_PRIORS), "as one array"),
        (
            lambda: BayesianRegressor(decay, DECAY_PRIORS | {"sigma": stats.expon()}).fit(
                TIMES, TIMES[:, 0]
            ),
            "noise_std",
        ),
    ],
)
def test_a_mistake_in_a_function_is_named(mistake, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        mistake()


def test_responses_that_are_all_zero_converge():
    model = NonlinearRegressor(lambda X, a, b: a + b * X[:, 0], [1, 1]).fit(TIMES, np.zeros(4))
    assert model.converged_
    np.testing.assert_allclose(model.params_, 0, atol=1e-12)
