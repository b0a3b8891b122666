"""Sequences, grids and central composite designs."""

import itertools

import numpy as np
import pytest
from scipy.stats import qmc
from sklearn.preprocessing import PolynomialFeatures

from skdoe import (
    Categorical,
    CentralCompositeSampler,
    Constraint,
    GridSampler,
    HaltonSampler,
    Integer,
    NiederreiterSampler,
    Real,
    SobolSampler,
    Space,
)

SQUARE = [(0, 1), (0, 1)]


def is_balanced(X, shape):
    """Whether every cell of a grid holds the same number of points."""
    cells = np.ravel_multi_index(tuple(np.floor(X * shape + 1e-12).astype(int).T), shape)
    return (np.bincount(cells, minlength=np.prod(shape)) == len(X) / np.prod(shape)).all()


@pytest.mark.parametrize("seeds", [(0, 0), (1, 2), (None, None)])
@pytest.mark.parametrize("kind", [SobolSampler, NiederreiterSampler])
def test_balance_survives_an_extension_under_any_seed(kind, seeds):
    first, second = (kind(space=[(-3, 7), (0, 1)], random_state=seed) for seed in seeds)
    assert first.sample(10).shape == (10, 2)
    for m, n in [(8, 8), (5, 59)]:
        X = first.sample(m)
        U = (np.vstack([X, second.sample(n, existing=X)]) - [-3, 0]) / [10, 1]
        bits = int(np.log2(m + n))
        assert all(is_balanced(U, (2**k, 2 ** (bits - k))) for k in range(bits + 1))


def test_halton_balance_survives_an_extension_under_another_seed():
    X = HaltonSampler(space=[(0, 1)] * 3, random_state=0).sample(37)
    X = np.vstack([X, HaltonSampler(space=[(0, 1)] * 3, random_state=1).sample(143, existing=X)])
    assert is_balanced(X, (4, 9, 5))


@pytest.mark.parametrize(
    "space", [SQUARE, Space(SQUARE, [Constraint(high=1)]), [Integer(0, 9)] * 2]
)
@pytest.mark.parametrize("kind", [SobolSampler, HaltonSampler, NiederreiterSampler])
def test_a_sequence_continues(kind, space):
    sampler = kind(space=space, random_state=0)
    whole = sampler.sample(50)
    np.testing.assert_allclose(sampler.sample(11), whole[:11])
    np.testing.assert_allclose(sampler.sample(39, existing=whole[:11]), whole[11:])


def test_unscrambled_halton_is_the_radical_inverse():
    X = HaltonSampler(space=[(0, 1)] * 3, scramble=False).sample(8)
    np.testing.assert_allclose(X[7], [7 / 8, 5 / 9, 11 / 25])


@pytest.mark.parametrize("scramble", [False, True])
@pytest.mark.parametrize(("s", "t"), [(1, 0), (2, 0), (3, 1), (4, 3), (5, 5), (6, 8)])
def test_niederreiter_is_a_t_s_sequence(s, t, scramble):
    """The published t; every block of 2^m points is a (t, m, s)-net."""
    sampler = NiederreiterSampler(space=[(0, 1)] * s, scramble=scramble, random_state=0)
    for m in (t + 1, t + 4):
        depths = [k for k in itertools.product(range(5), repeat=s) if sum(k) == m - t]
        for block in np.split(sampler.sample(3 * 2**m), 3):
            assert all(is_balanced(block, tuple(2**j for j in k)) for k in depths)


def test_niederreiter_in_many_dimensions_beats_random_points():
    X = NiederreiterSampler(space=[(0, 1)] * 12, random_state=0).sample(512)
    assert all(is_balanced(x[:, None], (512,)) for x in X.T)
    assert qmc.discrepancy(X) < 0.5 * qmc.discrepancy(np.random.default_rng(0).random((512, 12)))


@pytest.mark.parametrize(("placement", "axis"), [("edge", [0, 3, 6]), ("center", [1, 3, 5])])
def test_grids(placement, axis):
    X = GridSampler(space=[(0, 6)] * 2, placement=placement).sample(9)
    np.testing.assert_allclose(X, list(itertools.product(axis, axis)))


def test_a_size_that_no_grid_has_names_those_that_do():
    with pytest.raises(ValueError, match=r"\[4, 9, 16\]"):
        GridSampler(space=SQUARE).sample(7)
    with pytest.raises(ValueError, match=r"\[9\]"):
        GridSampler(space=[Integer(0, 2)] * 2).sample(10)
    with pytest.raises(ValueError, match="gives 6"):
        GridSampler(space=SQUARE, levels=[2, 3]).sample(7)
    with pytest.raises(ValueError, match="a count for each"):
        GridSampler(space=SQUARE, levels=[2]).sample()
    with pytest.raises(ValueError, match="memory"):
        GridSampler(space=[(0, 1)] * 30, levels=4).sample()
    assert len(GridSampler().fit(np.random.default_rng(0).random((15, 2))).design_) == 9


@pytest.mark.parametrize("placement", ["edge", "center"])
def test_grid_levels_of_mixed_factors(placement):
    space = {
        "x": (0, 1),
        "i": Integer(1, 3),
        "c": Categorical(["a", "b"]),
        "j": Integer(1, 9, log=True),
    }
    sampler = GridSampler(space=space, placement=placement)
    assert sampler.sample(384).nunique().tolist() == [8, 3, 2, 8]
    X = sampler.set_params(levels={"j": 2, "x": 4, "i": 2, "c": 2}).sample()
    assert X.nunique().tolist() == [4, 2, 2, 2]
    assert len(X.drop_duplicates()) == 32


def test_a_grid_is_refined_and_on_a_mixture_is_the_simplex_lattice():
    sampler = GridSampler(space=SQUARE)
    coarse = sampler.sample(9)
    both = np.vstack([coarse, sampler.sample(16, existing=coarse)])
    np.testing.assert_array_equal(np.unique(both, axis=0), sampler.sample(25))
    X = GridSampler(space=Space([(0, 1)] * 3, [Constraint(low=1, high=1)]), levels=4).sample()
    np.testing.assert_allclose(3 * X, [k for k in np.ndindex(4, 4, 4) if sum(k) == 3])


@pytest.mark.parametrize(("d", "n_corners"), [(1, 2), (2, 4), (4, 16), (5, 16), (8, 64), (11, 128)])
def test_composite_designs_have_the_textbook_size_and_fit_a_quadratic(d, n_corners):
    X = CentralCompositeSampler(space=[(-1, 1)] * d, alpha=1.5).sample()
    assert len(X) == n_corners + 2 * d + 1
    F = PolynomialFeatures(2).fit_transform(X)
    assert np.linalg.matrix_rank(F) == F.shape[1]
    F = PolynomialFeatures(2, interaction_only=True).fit_transform(1.5 * X[:n_corners])
    np.testing.assert_allclose(F.T @ F, n_corners * np.eye(F.shape[1]), atol=1e-9)


def test_a_rotatable_design_predicts_equally_well_on_a_sphere():
    X = CentralCompositeSampler(space=[(-1, 1)] * 3, alpha="rotatable").sample(20)
    assert (X == 0).all(axis=1).sum() == 6
    directions = np.random.default_rng(0).normal(size=(10, 3))
    sphere = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    F, G = (PolynomialFeatures(2).fit_transform(rows) for rows in (X, sphere))
    assert np.ptp(np.diag(G @ np.linalg.solve(F.T @ F, G.T))) < 1e-9


def test_composite_sizes_extensions_and_levels():
    with pytest.raises(ValueError, match="needs 9"):
        CentralCompositeSampler(space=SQUARE).sample(7)
    assert len(np.unique(CentralCompositeSampler(space=[(0, 1)] * 5).sample(45), axis=0)) == 43
    X = CentralCompositeSampler(space=SQUARE).sample(existing=list(np.ndindex(2, 2)))
    assert sorted(X.tolist()) == [[0, 0.5], [0.5, 0], [0.5, 0.5], [0.5, 1], [1, 0.5]]
    space = {"x": (0, 1), "i": Integer(1, 5), "c": Categorical(["a", "b"])}
    X = CentralCompositeSampler(space=space).sample()
    assert len(X) == len(X.drop_duplicates()) == 18
    assert set(X["i"]) == {1, 3, 5}


def test_a_constrained_composite_design_still_fits_a_quadratic():
    X = CentralCompositeSampler(space=Space(SQUARE, [Constraint(high=1)]), random_state=0).sample()
    assert np.linalg.cond(PolynomialFeatures(2).fit_transform(X)) < 100


def test_a_composite_design_on_a_stepped_mixture_repeats_only_its_centre_runs():
    space = Space({k: Real(0, 100, step=5) for k in "abc"}, [Constraint(low=100, high=100)])
    assert (
        len(CentralCompositeSampler(space=space, random_state=0).sample(21).drop_duplicates()) >= 15
    )
