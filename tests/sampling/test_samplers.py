"""What holds for every sampler."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdoe import (
    Categorical,
    CentralCompositeSampler,
    Constraint,
    GridSampler,
    HaltonSampler,
    Integer,
    KrigingRegressor,
    LatinHypercubeSampler,
    MaximinSampler,
    MinimaxSampler,
    NiederreiterSampler,
    OptimalSampler,
    RandomSampler,
    ResponseSurface,
    SobolSampler,
    Space,
)
from skdoe.sampling.pairing import pair

ANY_SIZE = [
    RandomSampler(),
    LatinHypercubeSampler(),
    LatinHypercubeSampler(criterion="maxpro", placement="edge"),
    LatinHypercubeSampler(criterion="discrepancy"),
    MaximinSampler(),
    MaximinSampler(latin=False, effort=0.05),
    MinimaxSampler(effort=0.03),
    SobolSampler(),
    HaltonSampler(),
    NiederreiterSampler(),
]
ALL = [*ANY_SIZE, GridSampler(), CentralCompositeSampler()]
any_size = pytest.mark.parametrize("sampler", ANY_SIZE, ids=repr)
every = pytest.mark.parametrize("sampler", ALL, ids=repr)
OPTIMAL = OptimalSampler(ResponseSurface(1), effort=0.1)
every_and_optimal = pytest.mark.parametrize("sampler", [*ALL, OPTIMAL], ids=repr)
SQUARE = [(0, 1), (0, 1)]


def on(sampler, space, **params):
    return clone(sampler).set_params(**{"space": space, "random_state": 0, **params})


@parametrize_with_checks(list({type(sampler): sampler for sampler in ALL}.values()))
def test_estimator_checks(estimator, check):
    check(estimator)


@every
def test_a_triangle_gets_twenty_feasible_points_and_an_empty_region_an_error(sampler):
    X = on(sampler, Space(SQUARE, [Constraint(high=1)])).sample(20)
    assert X.shape == (20, 2)
    assert X.min() >= 0
    assert X.sum(axis=1).max() <= 1 + 1e-9
    assert len(np.unique(X, axis=0)) == (9 if type(sampler) is CentralCompositeSampler else 20)
    with pytest.raises(ValueError, match="empty"):
        on(sampler, Space(SQUARE, [lambda X: X.sum(axis=1) <= -1])).sample(20)


@pytest.mark.parametrize("low", [0, 1])
@pytest.mark.parametrize("kind", [RandomSampler, LatinHypercubeSampler, SobolSampler, GridSampler])
def test_ten_shares(kind, low):
    space = Space([(0, 1)] * 10, [Constraint(low=low, high=1)])
    X = kind(space=space, random_state=0).sample(1000)
    assert len(np.unique(X, axis=0)) == 1000
    assert space.contains(X).all()
    if low == 1:
        np.testing.assert_allclose(X.mean(axis=0), 0.1, atol=0.02)


@pytest.mark.parametrize("sampler", [*ANY_SIZE, GridSampler()], ids=repr)
def test_mixed_factors_are_extended_with_new_finite_points(mixed, sampler):
    first = on(sampler, mixed).sample(12)
    both = pd.concat([first, on(sampler, mixed).sample(7, existing=first.assign(y=1.0))])
    assert list(both.columns) == mixed.names
    assert len(both.drop_duplicates()) == 19
    assert mixed.contains(both).all()
    assert both["plies"].dtype.kind == "i"
    assert np.isfinite(both["load"]).all()


@any_size
def test_a_discrete_space_is_spent_before_any_setting_repeats(sampler):
    sampler = on(sampler, {"i": Integer(1, 30, log=True), "c": Categorical(["x", "y"])})
    first = sampler.sample(41)
    assert len(pd.concat([first, sampler.sample(19, existing=first)]).drop_duplicates()) == 60
    assert set(sampler.sample(150).value_counts()) == {2, 3}


@any_size
@pytest.mark.parametrize(("n", "d", "m"), [(1, 1, 0), (1, 3, 0), (2, 1, 0), (1, 2, 1), (3, 9, 2)])
def test_tiny_designs(sampler, n, d, m):
    X = on(sampler, [(0, 1)] * d).sample(n, existing=np.full((m, d), 0.3))
    assert len(np.unique(X, axis=0)) == n
    assert ((X >= 0) & (X <= 1)).all()


@given(
    sampler=st.sampled_from(ANY_SIZE),
    n=st.integers(1, 25),
    weights=st.lists(st.floats(0.2, 3), min_size=2, max_size=4),
    is_mixture=st.booleans(),
)
def test_points_are_feasible_and_distinct(sampler, n, weights, is_mixture):
    limit = Constraint(weights, low=0.3 * is_mixture, high=0.3)
    space = Space([(0, 1)] * len(weights), [limit])
    X = on(sampler, space).sample(n)
    assert len(np.unique(X, axis=0)) == n
    assert space.contains(X).all()


@every
def test_results_depend_on_the_seed_alone_and_not_on_units(sampler):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    used = on(sampler, [(0, 1)] * 3)
    used.sample(27)
    X = used.set_params(space=SQUARE).sample(16)
    np.testing.assert_array_equal(X, on(sampler, SQUARE).sample(16))
    scaled = on(sampler, [(1e9, 1e9 + 1e6), (0, 1e-6)]).sample(16)
    np.testing.assert_allclose((scaled - [1e9, 0]) / [1e6, 1e-6], X, atol=1e-3)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@any_size
def test_select_copes_with_repeated_rows_and_odd_columns(sampler):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.random(12), "same": 242.3, "kind": list("abc") * 4})
    pool = pd.concat([rows] * 3, ignore_index=True)
    sampler = on(sampler, None)
    chosen = sampler.select(pool, 6, existing=rows[:4])
    assert len(set(chosen % 12) - {0, 1, 2, 3}) == 6
    chosen = sampler.select(pool, 24)
    assert len(set(chosen)) == 24
    assert set(np.bincount(chosen % 12)) == {2}
    assert len(sampler.select(pool, 2, existing=rows[:1].assign(kind="z", x=7.0))) == 2
    assert sorted(sampler.select(np.ones((3, 2)), 3)) == [0, 1, 2]
    with pytest.raises(ValueError, match="only 36"):
        sampler.select(pool, 37)


@every
def test_select_keeps_to_the_space(sampler):
    pool = np.random.default_rng(0).uniform(-0.2, 1, (300, 2))
    space = Space(SQUARE, [Constraint(high=1)])
    chosen = on(sampler, space).select(pool, 9)
    assert len(set(chosen)) == 9
    assert space.contains(pool[chosen]).all()


@every
def test_fit_transform_is_the_design(sampler):
    X = np.random.default_rng(0).normal(size=(25, 2))
    X = np.vstack([X, X[:5]])
    sampler = on(sampler, None)
    moved = sampler.fit_transform(X)
    assert len(sampler.design_) == (9 if type(sampler) is CentralCompositeSampler else 25)
    np.testing.assert_array_equal(moved[sampler.support_], sampler.design_)
    np.testing.assert_array_equal(moved[25:], moved[:5])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(sampler)).transform(X), moved)


def test_transform_moves_a_row_with_its_nearest_paired_row():
    X, new = np.random.default_rng(0).random((2, 50, 2))
    sampler = SobolSampler(8, space=SQUARE, random_state=0).fit(X)
    nearest = cdist(new, X[sampler.support_]).argmin(axis=1)
    np.testing.assert_array_equal(sampler.transform(new), sampler.design_[nearest])
    with pytest.raises(ValueError, match=r"sample\(51\)"):
        sampler.set_params(n_points=51).fit(X)


def test_transform_keeps_the_index_the_order_of_columns_and_other_columns():
    space = {"x": (0, 1), "kind": Categorical(["a", "b"])}
    X = pd.DataFrame(
        {"note": 5, "kind": list("abab"), "x": [0.1, 0.2, 0.8, 0.9]}, index=list("wxyz")
    )
    sampler = GridSampler(space=space).set_output(transform="pandas")
    expected = X.assign(x=[0.0, 0.0, 1.0, 1.0], kind=pd.Categorical(X["kind"]))
    pd.testing.assert_frame_equal(sampler.fit_transform(X), expected)
    from_array = sampler.fit_transform(X[["x", "kind"]].to_numpy())
    pd.testing.assert_frame_equal(from_array, expected[["x", "kind"]].reset_index(drop=True))


@every_and_optimal
def test_rows_that_have_responses_never_move(sampler):
    X, model = np.random.default_rng(0).random((20, 2)), KrigingRegressor("matern52")
    y = X @ [1, 2]
    pipeline = make_pipeline(clone(sampler), clone(model)).fit(X, y)
    np.testing.assert_allclose(pipeline.predict(3 * X), model.fit(X, y).predict(3 * X))
    with pytest.raises(ValueError, match=r"ActiveLearner\(model, initial=sampler, n_initial=5"):
        make_pipeline(on(sampler, None, n_points=5), model).fit(X, y)


@pytest.mark.parametrize(("n", "n_rows", "excess"), [(40, 60, 1), (8, 600_000, 1), (1500, 1700, 3)])
def test_pairing_is_near_the_best_assignment(n, n_rows, excess):
    rng = np.random.default_rng(0)
    points, rows = rng.random((n, 2)), rng.random((n_rows, 2))
    costs, paired = cdist(points, rows, "sqeuclidean"), pair(points, rows)
    assert len(set(paired)) == n
    best = costs[linear_sum_assignment(costs)].sum()
    assert costs[np.arange(n), paired].sum() <= excess * best * (1 + 1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SobolSampler().sample(3), "needs a space"),
        (lambda: SobolSampler(space=SQUARE).sample(), "how many"),
        (lambda: SobolSampler(space=SQUARE).sample(0), "n must be"),
        (lambda: SobolSampler(2.5, space=SQUARE).sample(), "n_points must be"),
        (lambda: SobolSampler(space=SQUARE).sample(10**13), "memory"),
        (lambda: SobolSampler(space=SQUARE).sample(2, existing=[[0.5]]), "shape"),
        (lambda: SobolSampler(space=SQUARE).sample(2, existing=[[0, np.nan]]), "NaN"),
        (lambda: SobolSampler(scramble="no").select([[0], [1]], 1), "scramble"),
        (lambda: MaximinSampler().select([[0], [np.nan]], 1), "NaN"),
        (lambda: MaximinSampler(effort=0).select([[0], [1]], 1), "effort"),
        (lambda: LatinHypercubeSampler(criterion="maximin").fit([[0], [1]]), "criterion"),
        (lambda: LatinHypercubeSampler(placement="mid").fit([[0], [1]]), "placement"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@every_and_optimal
def test_a_sampler_keeps_no_state_between_sizes_and_spaces(sampler):
    sizes = {GridSampler: (225, 484), MinimaxSampler: (5, 11), OptimalSampler: (21, 46)}
    is_slow = not getattr(sampler, "latin", True)
    first, second = (21, 46) if is_slow else sizes.get(type(sampler), (215, 464))
    used, other = on(sampler, SQUARE), [(2, 5)] * 3
    used.sample(first)
    np.testing.assert_array_equal(used.sample(second), on(sampler, SQUARE).sample(second))
    used.set_params(space=other)
    np.testing.assert_array_equal(used.sample(27), on(sampler, other).sample(27))


@every_and_optimal
def test_unbounded_laws_give_finite_runs(sampler):
    X = on(sampler, [stats.norm(), stats.expon()]).sample(9)
    assert X.shape == (9, 2)
    assert (np.abs(X) < [4, 8]).all()


@pytest.mark.parametrize(
    "sampler",
    [MaximinSampler(latin=False, effort=0.01), CentralCompositeSampler()],
    ids=repr,
)
def test_designs_that_seek_the_edges_keep_to_ten_shares(sampler):
    space = Space([(0, 1)] * 10, [Constraint(low=1, high=1)])
    X = on(sampler, space).sample(1000)
    assert space.contains(X).all()
    np.testing.assert_allclose(X.mean(axis=0), 0.1, atol=0.02)


def test_a_latin_subset_keeps_the_shares_of_levels():
    rng = np.random.default_rng(0)
    pool = pd.DataFrame({"c": np.repeat(list("abc"), [1600, 300, 100]), "x": rng.random(2000)})
    sampler = LatinHypercubeSampler(random_state=0)
    first = pool.iloc[sampler.select(pool, 40)]
    both = pd.concat([first, pool.iloc[sampler.select(pool, 60, existing=first)]])
    np.testing.assert_allclose(first["c"].value_counts(), [32, 6, 2], atol=1)
    np.testing.assert_allclose(both["c"].value_counts(), [80, 15, 5], atol=2)


@pytest.mark.parametrize("n", [10, 36])
def test_a_grid_on_a_mixture_varies_a_minor_share(n):
    space = Space([(20, 60), (10, 50), (0, 2), (10, 50)], [Constraint(low=100, high=100)])
    X = GridSampler(space=space, random_state=0).sample(n)
    np.testing.assert_allclose(X.sum(axis=1), 100)
    assert np.ptp(X[:, 2]) == pytest.approx(2)
    assert all(len(np.unique(x.round(9))) <= 4 for x in X.T[1:])


@pytest.mark.parametrize("seed", range(5))
def test_a_latin_subset_of_a_factorial_is_balanced(seed):
    pool = np.indices((6, 6, 6)).reshape(3, -1).T
    chosen = pool[LatinHypercubeSampler(random_state=seed).select(pool, 12)]
    assert all((np.bincount(x, minlength=6) == 2).all() for x in chosen.T)


def test_a_mixture_with_a_lower_bound_gets_the_lattice_of_its_smaller_simplex():
    space = Space([(0.5, 1), (0, 1), (0, 1)], [Constraint(low=1, high=1)])
    quarters = (4 * GridSampler(space=space).sample(6) - [2, 0, 0]).round(9).tolist()
    assert sorted(quarters) == [[0, 0, 2], [0, 1, 1], [0, 2, 0], [1, 0, 1], [1, 1, 0], [2, 0, 0]]
