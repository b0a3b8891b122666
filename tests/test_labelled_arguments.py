"""An argument that has labels is read by them, whatever their order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skdoe import (
    LSSVR,
    ActiveLearner,
    Constraint,
    GridSampler,
    KrigingRegressor,
    NadarayaWatson,
    NonlinearRegressor,
    OptimalSampler,
    Space,
    metrics,
)

SQUARE = {"a": (0, 1), "b": (0, 1)}
X = pd.DataFrame(np.random.default_rng(0).random((12, 2)), columns=["a", "b"])
Y = X.a + 3 * X.b**2
CURVE = NonlinearRegressor(lambda X, a, b: a * np.exp(b * X[:, 0]), [1, 0.5], noise=1.0)
USES = {
    "constraint": lambda v: Space(SQUARE, [Constraint(v, high=1)]).contains(X),
    "bandwidth": lambda v: NadarayaWatson(v).fit(X, Y).bandwidth_,
    "length_scale": lambda v: LSSVR(length_scale=v).fit(X, Y).length_scale_,
    "levels": lambda v: GridSampler(space=SQUARE, levels=v).sample(),
    "c": lambda v: OptimalSampler(
        CURVE, criterion="c", c=v, space=[(-9, 1)], random_state=0
    ).sample(4),
    "region": lambda v: CURVE.fit([[-1], [0], [1]], np.exp([-2, 0, 2])).in_confidence_region(v),
}


@pytest.mark.parametrize("kind", [dict, pd.Series])
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_labels_decide(use, kind):
    assert_allclose(use(kind({"b": 2, "a": 1})), use([1, 2]))
    with pytest.raises(ValueError, match="'z'"):
        use(kind({"z": 2, "a": 1}))


def test_gradients_in_another_order():
    slopes = pd.DataFrame({"b": 6 * X.b, "a": 1.0})
    model = KrigingRegressor("gaussian").fit(X, Y, gradients=slopes)
    assert_allclose(model.predict_gradient(X), slopes[["a", "b"]], atol=1e-3)


@pytest.mark.parametrize("name", ["y", "batch"])
def test_a_table_of_runs_gives_a_factor_and_not_its_own_column(name):
    space = {"a": (0, 1), name: (0, 1)}
    rows = X.set_axis(list(space), axis=1)
    learner = ActiveLearner(LSSVR(), space=space).tell(rows, Y.to_numpy())
    assert_allclose(learner.predict(learner.runs_), learner.predict(rows))
    assert metrics.min_distance(learner.runs_, space) == metrics.min_distance(X)
