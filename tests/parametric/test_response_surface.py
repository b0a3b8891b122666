import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import PolynomialFeatures

from skdoe import Categorical, ResponseSurface

rng = np.random.default_rng(0)
RUNS = pd.DataFrame(
    {"a": rng.uniform(2, 9, 40), "m": rng.choice(list("pqr"), 40), "b": rng.uniform(-1, 3, 40)}
).assign(n=rng.choice(["u", "v"], 40))
Y = rng.normal(size=40)
GRID = np.array(list(itertools.product([-1.0, 0, 1], repeat=2)))


@pytest.mark.parametrize(
    ("options", "formula"),
    [
        ({}, "(a + m + b + n)**2 + I(a**2) + I(b**2)"),
        ({"interaction_only": True}, "(a + m + b + n)**2"),
        ({"degree": 1, "fit_intercept": False}, "0 + a + m + b + n"),
        ({"terms": ["a", "a*b", "b**3"]}, "a + a:b + I(b**3)"),
        ({"terms": [("a", "m"), "b"]}, "a:m + b"),
        ({"terms": ["m", "a:m"]}, "m + a:m"),
        ({"terms": ["m*n"]}, "m*n"),
        ({"terms": ["m*n"], "fit_intercept": False}, "0 + m:n"),
        ({"terms": ["a*m", "a*n", "m"]}, "a:m + a:n + m"),
    ],
)
def test_matches_statsmodels(options, formula):
    model, peer = ResponseSurface(**options).fit(RUNS, Y), smf.ols(f"Y ~ {formula}", RUNS).fit()
    mean, std = model.predict(RUNS, return_std=True)
    np.testing.assert_allclose(mean, peer.fittedvalues, atol=1e-9)
    np.testing.assert_allclose(std, peer.get_prediction().se_mean, rtol=1e-7)
    np.testing.assert_allclose(np.sort(model.stderr_), np.sort(peer.bse), rtol=1e-7)
    np.testing.assert_allclose(model.jacobian(RUNS) @ model.params_, mean, atol=1e-9)


def test_columns_are_those_of_polynomial_features():
    X = RUNS[["a", "b"]].to_numpy()
    np.testing.assert_allclose(
        ResponseSurface(3).jacobian(X), PolynomialFeatures(3).fit_transform(X)
    )
    assert ResponseSurface().get_n_params({"a": (0, 1), "m": Categorical(list("pqr"))}) == 7


def test_a_far_origin_and_a_constant_column_change_nothing():
    X = np.round(RUNS[["a", "b"]].to_numpy() * 64) / 64
    expected = ResponseSurface(3).fit(X, Y).predict(X, return_std=True)
    moved = np.column_stack([X + 1e9, np.full(40, 242.3)])
    model = ResponseSurface(3).fit(moved, Y + 1e6)
    mean, std = model.predict(moved, return_std=True)
    np.testing.assert_allclose([mean - 1e6, std], expected, atol=1e-8)
    with pytest.raises(ValueError, match=r"x2, x0\*x2"):
        model.summary()


def test_canonical_analysis_of_the_chemical_yield():
    # Montgomery, Design and Analysis of Experiments: a central composite design.
    time = [80, 80, 90, 90, 85, 85, 85, 85, 85, 92.07, 77.93, 85, 85]
    heat = [170, 180, 170, 180, 175, 175, 175, 175, 175, 175, 175, 182.07, 167.93]
    y = [76.5, 77.0, 78.0, 79.5, 79.9, 80.3, 80.0, 79.7, 79.8, 78.4, 75.6, 78.5, 77.0]
    form = ResponseSurface().fit(pd.DataFrame({"time": time, "heat": heat}), y).canonical_analysis()
    assert (form.kind, form.inside) == ("maximum", True)
    np.testing.assert_allclose(form.point[["time", "heat"]], [86.95, 176.53], atol=0.01)
    assert form.response == pytest.approx(80.21, abs=0.005)
    np.testing.assert_allclose(form.eigenvalues / 1.414**2, [-0.9634, -1.4141], atol=1e-3)


@pytest.mark.parametrize(
    ("surface", "kind"),
    [
        (lambda a, b: a * b, "saddle"),
        (lambda a, b: a**2 + b**2, "minimum"),
        (lambda a, b: a**2, "ridge"),
    ],
)
def test_kinds_of_stationary_point(surface, kind):
    assert ResponseSurface().fit(GRID, surface(*GRID.T)).canonical_analysis().kind == kind


def test_steepest_ascent_on_a_plane():
    X = pd.DataFrame(GRID * [5, 100] + [35, 0], columns=["t", "p"]).assign(m=list("pqpqpqpqp"))
    model = ResponseSurface(1).fit(X, GRID @ [3, -4])
    path = model.steepest_ascent([0, 5], maximize=False, levels={"m": "q"})
    np.testing.assert_allclose(path[["t", "p"]], [[35, 0], [20, 400]], atol=1e-6)
    assert path["m"].tolist() == ["q", "q"]
    with pytest.raises(ValueError, match="no stationary point"):
        model.stationary_point(levels={"m": "q"})
    with pytest.raises(ValueError, match="levels must give"):
        model.steepest_ascent()


@given(st.lists(st.integers(-3, 3), min_size=4, max_size=4), st.floats(0.1, 5))
def test_ridge_analysis_finds_the_highest_point_of_a_circle(coefficients, radius):
    y = PolynomialFeatures().fit_transform(GRID) @ [0, *coefficients, 1]
    model, angles = ResponseSurface().fit(GRID, y), np.linspace(0, 2 * np.pi, 2000)
    point = model.steepest_ascent([radius])
    circle = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    assert np.linalg.norm(point) == pytest.approx(radius)
    assert model.predict(point)[0] >= model.predict(circle).max() - 1e-7


@pytest.mark.parametrize(
    ("options", "message"),
    [({"terms": ["z"]}, "names 'z'"), ({"terms": ["m^2"]}, "power"), ({"degree": 40}, "memory")],
)
def test_bad_terms(options, message):
    with pytest.raises(ValueError, match=message):
        ResponseSurface(**options).fit(RUNS, Y)


@pytest.mark.parametrize("digits", [3, 15])
def test_a_mixture_is_analysed_within_its_simplex(digits):
    def response(X):
        a, b, c = X.T
        return a + 2 * b + 3 * c + 8 * a * b + 7 * a * c + 6 * b * c

    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 100_000)
    X = shares[:30].round(digits)
    model = ResponseSurface(interaction_only=True, fit_intercept=False).fit(X, response(X))
    form = model.canonical_analysis()
    assert (form.kind, form.inside, form.axes.shape) == ("maximum", True, (3, 2))
    np.testing.assert_allclose(form.point, shares[response(shares).argmax()], atol=0.005)
    np.testing.assert_allclose(model.steepest_ascent([0, 0.2, 1]).sum(axis=1), 1, atol=0.002)


def test_shares_typed_to_two_digits_are_still_a_mixture():
    X = np.vstack([np.eye(3), 0.5 - np.eye(3) / 2, [0.33] * 3, 0.17 + np.eye(3) / 2])
    y = -((X - [0.5, 0.3, 0.2]) ** 2) @ [1, 3, 2]
    model = ResponseSurface(interaction_only=True, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(model.stationary_point(), [0.5, 0.3, 0.2], atol=0.01)


def test_a_minor_share_belongs_to_its_rounded_mixture():
    X = np.random.default_rng(0).uniform([30, 20, 0], [50, 40, 2], (40, 3))
    X = np.column_stack([X, 100 - X.sum(axis=1)]).round(2)
    y = -((X - [40, 30, 1.2, 28.8]) ** 2) @ [1, 1, 50, 1]
    model = ResponseSurface(interaction_only=True, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(model.stationary_point(), [40, 30, 1.2, 28.8], atol=0.1)
