"""Space-filling criteria, against their definitions."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.linear_model import LinearRegression

from skdoe import Categorical, Constraint, GridSampler, Integer, Space, metrics
from skdoe.metrics import discrepancies
from skdoe.sampling.neighbours import spacings
from skdoe.sampling.voids import voids

SQUARE = [(0, 1), (0, 1)]


def points(n, d, seed=0):
    return np.random.default_rng(seed).random((n, d))


def grid(k, d):
    return np.array(list(itertools.product(np.linspace(0, 1, k), repeat=d)))


@pytest.mark.parametrize("n", [2, 700])
def test_distance_criteria_equal_their_formulas_in_any_units(n):
    U = points(n, 3)
    X, space = U * [1e6, 1e-6, 1] + [5, 0, -1], [(5, 1e6 + 5), (0, 1e-6), (-1, 0)]
    distances = pdist(U)
    nearest = np.sort(squareform(distances))[:, 1]
    products = np.prod([pdist(u[:, None]) ** 2 for u in U.T], axis=0)
    assert metrics.min_distance(X, space) == pytest.approx(distances.min())
    assert metrics.phi_p(X, space, p=5) == pytest.approx(np.sum(distances**-5.0) ** 0.2)
    assert metrics.phi_p(X, space, p=1e6) == pytest.approx(1 / distances.min())
    assert metrics.mesh_ratio(X, space) == pytest.approx(nearest.max() / nearest.min())
    assert metrics.spacing_cv(X, space) == pytest.approx(nearest.std() / nearest.mean())
    assert metrics.maxpro(X, space) == pytest.approx(np.mean(1 / products) ** (1 / 3))


def test_repeated_runs_and_levels():
    X = [[0.1, 0.2], [0.1, 0.2], [0.5, 0.5]]
    assert metrics.min_distance(X) == 0
    assert metrics.phi_p(X) == metrics.maxpro(X) == metrics.mesh_ratio(X) == np.inf
    space = {"x": (0, 1), "c": Categorical(list("abc"))}
    X = pd.DataFrame({"x": [0, 0.75], "c": ["a", "c"]})
    assert metrics.min_distance(X, space) == pytest.approx(1.25)
    assert metrics.maxpro(X, space) == pytest.approx((0.75**2 * (1 + 1 / 9)) ** -0.5)
    assert metrics.fill_distance(X, space) == pytest.approx(np.hypot(1, 0.375), rel=1e-3)


@pytest.mark.parametrize(("placement", "published"), [("edge", 0.1768), ("center", 0.1414)])
def test_fill_distance_of_the_two_grids(placement, published):
    X = GridSampler(space=SQUARE, placement=placement).sample(25)
    assert metrics.fill_distance(X) == pytest.approx(published, abs=5e-5)


@pytest.mark.parametrize(("k", "d"), [(7, 1), (30, 2), (4, 3), (3, 4), (3, 5), (2, 6)])
def test_fill_distance_where_voronoi_vertices_coincide(k, d):
    X = np.vstack([grid(k, d), grid(k, d)[:2]])
    assert metrics.fill_distance(X) == pytest.approx(d**0.5 / (2 * (k - 1)))


@given(n=st.integers(1, 15), d=st.integers(1, 3), seed=st.integers(0, 99), high=st.floats(0.5, 3))
def test_fill_distance_is_just_above_that_on_a_fine_grid(n, d, seed, high):
    X, probes = points(n, d, seed), grid(31, d)
    probes = probes[probes.sum(axis=1) <= high]
    coarse = cdist(probes, X).min(axis=1).max()
    exact = metrics.fill_distance(X, Space([(0, 1)] * d, [Constraint(high=high)]))
    assert coarse - 1e-9 <= exact <= coarse + d**0.5 / 30
    assert metrics.fill_distance(X, pool=probes) == pytest.approx(coarse)


@given(
    size=st.sampled_from([(1500, 1), (1100, 2), (300, 3), (80, 4), (25, 5)]),
    seed=st.integers(0, 99),
    power=st.sampled_from([1, 3]),
    high=st.floats(0.3, 5),
)
def test_fill_distance_of_many_runs_is_that_of_the_whole_diagram(size, seed, power, high):
    X, space = points(*size, seed) ** power, Space([(0, 1)] * size[1], [Constraint(high=high)])
    vertices = voids(space, X, None, 0, np.inf)
    assert metrics.fill_distance(X, space) == pytest.approx(cdist(vertices, X).min(axis=1).max())


@given(
    n=st.sampled_from([2, 30, 600]),
    d=st.sampled_from([1, 8, 40]),
    offset=st.sampled_from([0, 1e6]),
    gap=st.sampled_from([0, 1e-9, 1e-4, 1]),
)
def test_spacings_are_exact_in_clusters_and_far_from_the_origin(n, d, offset, gap):
    X = points(n, d)
    X[: n // 2] = X[0] + gap * X[: n // 2]
    X += offset
    nearest = np.sort(squareform(pdist(X)))[:, 1]
    np.testing.assert_allclose(spacings(X[:-1], X[-1:]), nearest[:-1], rtol=1e-9)


def test_fill_distance_by_search_and_by_listing():
    X = points(40, 5)
    searched = metrics.fill_distance(X, Space([(0, 1)] * 5, [lambda X: X[:, 0] >= 0]))
    assert 0.995 <= searched / metrics.fill_distance(X) <= 1 + 1e-9
    assert metrics.fill_distance(np.full((1, 30), 0.4)) == pytest.approx(0.6 * 30**0.5, rel=0.03)
    assert metrics.fill_distance([[0], [9]], [Integer(0, 9)]) == pytest.approx(0.4)


def star_by_enumeration(U):
    corners = np.array(list(itertools.product(*(np.append(x, 1) for x in U.T))))
    volumes = corners.prod(axis=1)
    is_open = (corners[:, None] > U).all(axis=2)
    is_closed = ((corners[:, None] >= U) & (U < 1)).all(axis=2)
    return max((volumes - is_open.mean(axis=1)).max(), (is_closed.mean(axis=1) - volumes).max())


@given(n=st.integers(1, 12), d=st.integers(1, 3), seed=st.integers(0, 99), digits=st.integers(1, 3))
def test_star_discrepancy_equals_enumeration(n, d, seed, digits):
    U = points(n, d, seed).round(digits)
    exact = star_by_enumeration(U)
    assert metrics.star_discrepancy_bounds(U) == pytest.approx((exact, exact))
    assert metrics.discrepancy(U, kind="star") == pytest.approx(exact)
    assert discrepancies._star_from_search(U) == pytest.approx(exact)


def test_star_bounds_hold_the_exact_value(monkeypatch):
    U = points(100, 3)
    exact = metrics.discrepancy(U, kind="star")
    monkeypatch.setattr(discrepancies, "_MAX_CELLS", 80**3)
    low, high = metrics.star_discrepancy_bounds(U)
    assert 0.99 * exact <= low <= exact + 1e-12 <= high <= exact + 0.08
    assert metrics.discrepancy(U, kind="star") == low


KERNELS = {
    "l2_star": lambda x, y: 1 - np.maximum(x, y),
    "modified": lambda x, y: 2 - np.maximum(x, y),
    "centered": lambda x, y: 1 + (abs(x - 0.5) + abs(y - 0.5) - abs(x - y)) / 2,
    "symmetric": lambda x, y: 2 - 2 * abs(x - y),
    "wrap_around": lambda x, y: 1.5 - abs(x - y) * (1 - abs(x - y)),
}


@pytest.mark.parametrize("kind", KERNELS)
def test_l2_discrepancies_equal_the_kernel_norm_by_quadrature(kind):
    U, kernel, t = points(9, 3), KERNELS[kind], (np.arange(1000) + 0.5) / 1000
    square = (
        kernel(t[:, None], t).mean() ** 3
        - 2 * kernel(U[..., None], t).mean(axis=2).prod(axis=1).mean()
        + kernel(U[:, None], U).prod(axis=2).mean()
    )
    assert metrics.discrepancy(U, kind=kind) == pytest.approx(square**0.5, rel=1e-4)


def test_the_table_holds_each_criterion_and_its_worst_projection():
    designs, space = {"a": 2 * points(9, 3), "b": 2 * points(12, 3, 1)}, [(0, 2)] * 3
    table, U = metrics.compare_designs(designs, space), designs["b"] / 2
    assert table.shape == (6, 12)
    assert table.loc[("all", "b"), "phi_p"] == pytest.approx(metrics.phi_p(U))
    assert table.loc[("1-D", "b"), "min_distance"] == pytest.approx(np.diff(np.sort(U.T)).min())
    worst = max(metrics.fill_distance(np.delete(U, k, axis=1)) for k in range(3))
    assert table.loc[("2-D", "b"), "fill_distance"] == pytest.approx(worst)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.discrepancy([[2.0]]), "outside the space"),
        (lambda: metrics.fill_distance([[2.0]]), "outside the space"),
        (lambda: metrics.discrepancy([[0.5]], kind="CD"), "centered"),
        (lambda: metrics.min_distance([[0.5]]), "at least 2"),
        (lambda: metrics.phi_p([[0], [np.nan]]), "NaN"),
        (lambda: metrics.compare_designs([[0], [1]]), "dict"),
        (lambda: metrics.best_observed(LinearRegression(), None, None), "ActiveLearner"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
