import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skdoe import Constraint, Integer, Real, Space
from skdoe.space.search import climb
from skdoe.space.walk import draw, neighbours


def rows(space, n, seed=0):
    return space.from_unit(draw(space, n, np.random.default_rng(seed)))


@given(st.integers(0, 10**6))
def test_draws_and_neighbours_are_feasible_and_round_trip(mixed, seed):
    rng = np.random.default_rng(seed)
    U = neighbours(mixed, draw(mixed, 30, rng), 0.3, rng)
    X = mixed.from_unit(U)
    assert (X.a + X.b <= 1.2 + 1e-9).all()
    assert (X.k * X.plies < 0.5).all()
    assert X.plies.dtype == np.int64
    assert mixed.contains(X).all()
    np.testing.assert_allclose(mixed.to_unit(X[X.columns[::-1]]), U, atol=1e-9)


def test_each_factor_follows_its_law():
    space = Space(
        {
            "k": Real(1e-3, 10, log=True),
            "n": Integer(1, 4),
            "z": stats.Normal(mu=3, sigma=2),
            "c": stats.poisson(3),
        }
    )
    X = rows(space, 20000)
    assert stats.kstest(X.k, stats.loguniform(1e-3, 10).cdf).pvalue > 0.01
    assert stats.kstest(X.z, stats.norm(3, 2).cdf).pvalue > 0.01
    np.testing.assert_allclose(X.n.value_counts(normalize=True), 0.25, atol=0.01)
    assert X.c.mean() == pytest.approx(3, abs=0.05)
    assert np.isfinite(space.from_unit([[0] * 4, [1] * 4])).all(axis=None)


def test_steps_are_the_numbers_that_one_would_type():
    values = np.unique(rows(Space([Real(0, 0.55, step=0.1)]), 200))
    assert values.tolist() == [0, 0.1, 0.2, 0.3, 0.4, 0.5]


@pytest.mark.parametrize(("low", "n_parts"), [(1, 10), (-np.inf, 11), (1 - 1e-7, 10)])
def test_ten_shares_follow_the_dirichlet_law(low, n_parts):
    X = rows(Space([(0, 1)] * 10, [Constraint(low=low, high=1)]), 2000)
    assert ((X.sum(axis=1) <= 1 + 1e-9) & (X.sum(axis=1) >= low - 1e-9)).all()
    for column in X.T:
        assert stats.kstest(column, stats.beta(1, n_parts - 1).cdf).pvalue > 1e-4


def test_stepped_mixture_is_uniform_on_its_lattice():
    X = rows(Space([Real(0, 1, step=0.25)] * 3, [Constraint(low=1, high=1)]), 6000)
    points, counts = np.unique(X, axis=0, return_counts=True)
    assert len(points) == 15
    assert stats.chisquare(counts).pvalue > 1e-3


def test_walk_keeps_the_laws_under_an_equality():
    X = rows(Space([stats.norm(), stats.norm()], [Constraint(low=1, high=1)]), 4000)
    assert stats.kstest(X[:, 0], stats.norm(0.5, np.sqrt(0.5)).cdf).pvalue > 1e-3


def test_tight_callable_constraint_gives_distinct_points():
    space = Space([(0, 1)] * 2, [lambda X: np.hypot(*(X - 0.5).T) < 2e-3])
    X = rows(space, 200)
    assert space.contains(X).all()
    assert len(np.unique(X, axis=0)) == 200


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Space([(0, 1)] * 2, [Constraint(high=-1)]), "empty"),
        (lambda: rows(Space([(0, 1)], [lambda X: X[:, 0] > 2]), 3), "empty"),
        (lambda: rows(Space([(0, 1)], [lambda X: X[:, 0] - 2]), 3), "one bool per row"),
        (lambda: Space({"a": (1, 0)}), "'a'.*low < high"),
        (lambda: Space({"a": ["x", "y"]}), "Categorical"),
        (lambda: Space({"a": (0, 1)}, [Constraint({"b": 1}, high=1)]), r"\['b'\]"),
        (lambda: Real(0, 1, log=True), "low > 0"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_bad_rows_name_their_cause(mixed):
    X = rows(mixed, 2)
    for bad, message in [
        (X.assign(alloy="tin"), "unknown level 'tin'"),
        (X.assign(a=np.nan), "'a' contains NaN"),
        (X.drop(columns="k"), r"\['k'\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            mixed.to_unit(bad)


def test_box_of_data_holds_its_rows_and_pickles():
    X = pd.DataFrame({"a": [1.0, 3.0], "b": ["u", "v"], "c": [5, 5]})
    space = Space.from_data(X)
    assert space.contains(X).all()
    assert pickle.loads(pickle.dumps(space)) == space


@pytest.mark.parametrize(
    ("space", "optimum"),
    [
        (Space([(0, 1)] * 3), [0.6, 0.7, 0.0]),
        (Space([(0, 1)] * 3, [Constraint(low=1, high=1)]), [0.45, 0.55, 0.0]),
        (Space([Real(0, 1, step=0.25), (0, 1), (0, 1)]), [0.5, 0.7, 0.0]),
    ],
)
def test_climb_finds_the_projection_of_a_target(space, optimum):
    rng = np.random.default_rng(0)
    U, scores = climb(
        lambda U: -((space.from_unit(U) - [0.6, 0.7, -0.2]) ** 2).sum(axis=1),
        space,
        draw(space, 3, rng),
        rng,
    )
    np.testing.assert_allclose(space.from_unit(U)[scores.argmax()], optimum, atol=1e-4)


def test_laws_without_a_name_are_told_apart_by_their_quantiles():
    narrow, wide = (stats.rv_histogram(([1, 2], [0, k, 2 * k]), density=False) for k in (1.0, 9.0))
    assert Space([narrow()]) != Space([wide()])
    assert pickle.loads(pickle.dumps(Space([narrow]))) == Space([narrow])


def test_a_discrete_law_with_a_whole_median_and_other_fractions_is_refused():
    with pytest.raises(ValueError, match="whole values"):
        Space([stats.rv_discrete(values=([0.5, 1, 2.5], [0.3, 0.4, 0.3]))])


def test_a_region_in_a_far_tail_is_refused_for_that_reason():
    with pytest.raises(ValueError, match="infinite tail"):
        Space([stats.norm()], [Constraint(low=3.5)])
