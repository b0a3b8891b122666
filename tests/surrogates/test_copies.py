import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skdoe import LSSVR, AnovaGPRegressor, KrigingRegressor, RBFNetwork
from skdoe.surrogates.gp.copies import originals


@given(st.lists(st.integers(0, 5), max_size=12))
def test_the_first_of_each_set_of_copies_is_kept(labels):
    x = np.array(labels, dtype=float)
    kept, places = originals(np.column_stack([x % 2, x // 2]), x % 3)
    assert kept.tolist() == sorted({labels.index(label) for label in labels})
    assert_array_equal(x[kept][places], x)


def test_ties_among_real_repeats_are_all_kept():
    kept, places = originals(np.array([[0.0], [0], [1], [1]]), np.array([3.0, 3, 4, 5]))
    assert kept.tolist() == places.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "model", [KrigingRegressor(), AnovaGPRegressor(), LSSVR(), RBFNetwork()], ids=repr
)
@pytest.mark.parametrize("noise_std", [0, 0.3])
@pytest.mark.parametrize("n_copies", [5, 30])
def test_copied_rows_cost_no_accuracy(model, noise_std, n_copies):
    rng = np.random.default_rng(0)
    X, X_test = rng.random((30, 2)), rng.random((200, 2))
    y, truth = (np.sin(5 * rows[:, 0]) + rows[:, 1] for rows in (X, X_test))
    y += noise_std * rng.standard_normal(30)
    plain, copied = (
        np.sqrt(np.mean((model.fit(X[rows], y[rows]).predict(X_test) - truth) ** 2))
        for rows in (np.r_[:30], np.r_[:30, :n_copies])
    )
    assert copied < 1.3 * plain + 1e-5


def test_kriging_leaves_a_row_out_with_its_copies():
    X = np.linspace(0, 3, 8)[:, None]
    rows = np.r_[:8, 2, 5]
    plain, copied = (KrigingRegressor().fit(X[r], np.sin(X[r, 0])).loo() for r in (np.r_[:8], rows))
    assert_array_equal(copied, np.array(plain)[:, rows])
