"""Latin hypercubes, maximin and minimax designs, against brute force and known optima."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc

from skdoe import (
    Categorical,
    Constraint,
    Integer,
    LatinHypercubeSampler,
    MaximinSampler,
    MinimaxSampler,
    Space,
)
from skdoe.metrics import fill_distance, min_distance
from skdoe.sampling import annealing
from skdoe.sampling.farthest import farthest_points

SQUARE = [(0, 1), (0, 1)]
LOSSES = {
    "maximin": lambda X: -pdist(X).min(),
    "maxpro": lambda X: pdist(X, lambda a, b: 1 / np.prod((a - b) ** 2)).sum(),
    "discrepancy": qmc.discrepancy,
}


def latin(criterion, space, **params):
    params = {"space": space, "random_state": 0, **params}
    if criterion == "maximin":
        return MaximinSampler(**params)
    return LatinHypercubeSampler(criterion=criterion, **params)


def strata(X):
    return np.minimum(np.floor(X * len(X)), len(X) - 1)


def is_latin(X):
    return (np.sort(strata(X), axis=0) == np.arange(len(X))[:, None]).all()


@given(
    criterion=st.sampled_from([None, *LOSSES]),
    placement=st.sampled_from(["random", "center", "edge"]),
    n=st.integers(1, 120),
    d=st.integers(1, 5),
    multiple=st.integers(1, 2),
)
def test_a_hypercube_is_latin_and_stays_so_when_multiplied(criterion, placement, n, d, multiple):
    sampler = latin(criterion, [(0, 1)] * d, placement=placement, effort=0.2)
    X = sampler.sample(n)
    assert is_latin(X)
    assert is_latin(np.vstack([X, sampler.sample(multiple * n, existing=X)]))


@pytest.mark.parametrize("criterion", [None, *LOSSES])
def test_new_points_take_only_empty_strata(criterion):
    existing = np.random.default_rng(0).random((13, 3)) ** 2
    cells = strata(
        np.vstack([existing, latin(criterion, [(0, 1)] * 3).sample(6, existing=existing)])
    )
    for column in cells.T:
        assert len(set(column[13:]) - set(column[:13])) == 6


@pytest.mark.parametrize("criterion", [None, *LOSSES])
def test_levels_are_balanced_also_after_an_extension(criterion):
    sampler = latin(criterion, {"x": (0, 1), "i": Integer(1, 4), "c": Categorical(list("abc"))})
    first = sampler.sample(7)
    both = pd.concat([first, sampler.sample(17, existing=first)])
    assert set(both["i"].value_counts()) == {6}
    assert set(both["c"].value_counts()) == {8}


@pytest.mark.parametrize("criterion", [None, "maximin"])
def test_a_mild_constraint_keeps_the_hypercube(criterion):
    X = latin(criterion, Space([(0, 1)] * 4, [Constraint([1, 1, 0, 0], high=1.5)])).sample(40)
    assert is_latin(X)
    assert (X[:, 0] + X[:, 1] <= 1.5).all()


def test_strata_follow_the_feasible_region_or_the_pool():
    X = latin(None, Space(SQUARE, [Constraint(high=1)])).sample(40)
    assert stats.kstest(X[:, 0], stats.beta(1, 2).cdf).statistic < 0.06
    pool = np.random.default_rng(0).lognormal(size=(2000, 3))
    chosen = latin(None, None).select(pool, 20)
    assert is_latin((stats.rankdata(pool, axis=0)[chosen] - 0.5) / 2000)


def test_edges_of_a_normal_factor_stop_at_a_quantile():
    for sampler in [LatinHypercubeSampler(placement="edge"), MaximinSampler(latin=False)]:
        X = sampler.set_params(space=[stats.norm(), (0, 1)], effort=0.2, random_state=0).sample(9)
        np.testing.assert_allclose(np.abs(X[:, 0]).max(), stats.norm.ppf(0.999), rtol=1e-4)


@pytest.mark.parametrize("criterion", LOSSES)
def test_each_criterion_beats_every_one_of_many_plain_hypercubes(criterion):
    loss = LOSSES[criterion]
    plain = [loss(qmc.LatinHypercube(3, rng=seed).random(20)) for seed in range(30)]
    assert loss(latin(criterion, [(0, 1)] * 3).sample(20)) < min(plain)


@pytest.mark.parametrize("criterion", LOSSES)
@pytest.mark.parametrize("is_stored", [True, False])
def test_annealing_finds_the_best_extension(criterion, is_stored, monkeypatch):
    """Four fixed points in three strata leave a spare level, so every part of a move counts."""
    monkeypatch.setattr(annealing, "is_stored", lambda n, d: is_stored)
    existing = np.array([[0.02, 0.4], [0.1, 0.97], [0.6, 0.45], [0.95, 0.05]])
    free = [np.setdiff1d(range(8), np.floor(8 * x)) for x in existing.T]
    designs = itertools.product(
        itertools.combinations(free[0], 4), itertools.permutations(free[1], 4)
    )
    loss = LOSSES[criterion]
    best = min(loss(np.vstack([existing, (np.transpose(X) + 0.5) / 8])) for X in designs)
    X = latin(criterion, SQUARE, effort=3).sample(4, existing=existing)
    assert loss(np.vstack([existing, X])) == pytest.approx(best, rel=0.02)


def test_maximin_hypercubes_are_near_the_records(data_dir):
    records = pd.read_csv(data_dir / "maximin_lhd_l2.csv").sample(20, random_state=0)
    ratios = [
        pdist(n * latin("maximin", [(0, 1)] * d).sample(n), "sqeuclidean").min() / record
        for n, d, record in records.itertuples(index=False)
    ]
    assert stats.gmean(ratios) >= 0.97


def test_discrepancies_are_near_the_records(data_dir):
    records = pd.read_csv(data_dir / "uniform_cd2_unidoe.csv").query("n == levels <= 100")
    for n, d, _, record in records.sample(15, random_state=0).itertuples(index=False):
        assert qmc.discrepancy(latin("discrepancy", [(0, 1)] * d).sample(n)) <= 1.05 * record


@pytest.mark.parametrize("criterion", ["maximin", "discrepancy"])
@pytest.mark.parametrize(("n", "d", "effort"), [(1200, 8, 0.2), (3000, 3, 0.01)])
def test_large_hypercubes_are_still_optimised(criterion, n, d, effort):
    X = latin(criterion, [(0, 1)] * d, effort=effort).sample(n)
    plain, loss = qmc.LatinHypercube(d, rng=0).random(n), LOSSES[criterion]
    assert is_latin(X)
    assert loss(X) < (2 if criterion == "maximin" else 0.5) * loss(plain)


@pytest.mark.parametrize(("n", "best"), [(3, 6**0.5 - 2**0.5), (7, 4 - 12**0.5), (16, 1 / 3)])
def test_free_maximin_finds_proven_packings(n, best):
    X = MaximinSampler(space=SQUARE, latin=False, random_state=0).sample(n)
    assert pdist(X).min() == pytest.approx(best, rel=0.005)


def test_free_maximin_in_a_simplex_and_around_existing_runs():
    simplex = Space([(0, 1)] * 3, [Constraint(low=1, high=1)])
    X = MaximinSampler(space=simplex, latin=False, random_state=0).sample(6)
    assert pdist(X).min() == pytest.approx(0.5**0.5, rel=0.01)
    corners = list(itertools.product([0, 1], repeat=2))
    X = MaximinSampler(space=SQUARE, latin=False, random_state=0).sample(1, existing=corners)
    np.testing.assert_allclose(X, [[0.5, 0.5]], atol=0.005)


def test_maximin_keeps_categorical_levels_apart():
    space = {"x": (0, 1), "c": Categorical(list("abcd"))}
    assert min_distance(latin("maximin", space).sample(8), space) == pytest.approx(0.5)


@pytest.mark.parametrize("n_fixed", [0, 3])
def test_farthest_points_equal_the_plain_greedy_rule(n_fixed):
    rng = np.random.default_rng(0)
    pool, fixed = rng.random((500, 3)), rng.random((n_fixed, 3))
    chosen = farthest_points(pool, 40, fixed)
    for k in range(0 if n_fixed else 1, 40):
        assert chosen[k] == cdist(pool, np.vstack([fixed, pool[chosen[:k]]])).min(axis=1).argmax()


@pytest.mark.parametrize("seed", range(3))
def test_selections_are_near_the_best_subset(seed):
    pool = np.random.default_rng(seed).random((22, 2))
    subsets = np.array(list(itertools.combinations(range(22), 4)))
    distances, (a, b) = cdist(pool, pool), np.triu_indices(4, 1)
    chosen = MaximinSampler(space=SQUARE, random_state=0).select(pool, 4)
    assert pdist(pool[chosen]).min() >= 0.95 * distances[subsets[:, a], subsets[:, b]].min(1).max()
    chosen = MinimaxSampler(space=SQUARE, random_state=0).select(pool, 4)
    assert distances[chosen].min(0).max() <= 1.1 * distances[subsets].min(1).max(1).min()


@pytest.mark.parametrize(("n", "best"), [(2, 5**0.5 / 4), (3, 65**0.5 / 16), (7, 1 / (1 + 7**0.5))])
def test_minimax_finds_proven_coverings(n, best):
    X = MinimaxSampler(space=SQUARE, random_state=0).sample(n)
    assert fill_distance(X) == pytest.approx(best, rel=0.003)


def test_minimax_leaves_a_smaller_void_than_any_of_many_plain_hypercubes():
    probes = np.mgrid[0:1:15j, 0:1:15j, 0:1:15j].reshape(3, -1).T
    X = MinimaxSampler(space=[(0, 1)] * 3, effort=0.03, random_state=0).sample(20)
    plain = [qmc.LatinHypercube(3, rng=seed).random(20) for seed in range(30)]
    void, *others = (cdist(probes, design).min(axis=1).max() for design in [X, *plain])
    assert void < min(others)


def test_minimax_on_a_line_in_a_disc_and_beside_existing_runs():
    X = MinimaxSampler(space=[(0, 1)], effort=0.2, random_state=0).sample(2, existing=[[0], [1]])
    np.testing.assert_allclose(np.sort(X[:, 0]), [1 / 3, 2 / 3], atol=1e-3)
    disc = Space([(-1, 1)] * 2, [lambda X: (X**2).sum(axis=1) <= 1])
    X = MinimaxSampler(space=disc, effort=0.3, random_state=0).sample(4)
    assert fill_distance(X, disc) == pytest.approx(0.5 * 0.5**0.5, rel=0.02)
