"""A masked entry is missing, whatever number lies under the mask."""

import numpy as np
import pytest

import skdoe
from skdoe import metrics

X = np.random.default_rng(0).random((12, 2))
Y = X.sum(axis=1)
BOX = [(0, 1)] * 2


def masked(values):
    hidden = np.ma.array(values)
    hidden[3] = np.ma.masked
    return hidden


def learner(**options):
    return skdoe.ActiveLearner(skdoe.ResponseSurface(1), random_state=0, verbose=False, **options)


def test_a_masked_response_is_a_failed_run():
    runs = learner(space={"a": (0, 1)}, budget=8).run(lambda a: np.ma.sqrt(0.7 - a)).runs_
    assert (runs["status"] == "failed").tolist() == (runs["a"] > 0.7).tolist()
    assert (runs["a"] > 0.7).any()
    told = learner(space=BOX).tell(X, masked(Y)).runs_
    assert told.index[told["status"] == "failed"].tolist() == [3]
    replayed = learner(budget=12).fit(X, masked(Y))
    assert replayed.query_indices_[replayed.runs_["status"] == "failed"].tolist() == [3]


@pytest.mark.parametrize(
    "call",
    [
        lambda: skdoe.KrigingRegressor().fit(X, masked(Y)),
        lambda: skdoe.KrigingRegressor().fit(masked(X), Y),
        lambda: skdoe.KrigingRegressor().fit(X, Y, y_var=masked(Y)),
        lambda: skdoe.LSSVR().fit(X, Y).predict(masked(X)),
        lambda: skdoe.ResponseSurface().fit(X, Y).predict(masked(X), return_std=True),
        lambda: skdoe.NonlinearRegressor(lambda X, a: np.ma.log(X[:, 0] - a), [0.5]).fit(X, Y),
        lambda: skdoe.RandomSampler().select(masked(X), 3),
        lambda: skdoe.RandomSampler().fit(masked(X)),
        lambda: learner(space=BOX).tell(masked(X), Y),
        lambda: learner().fit(masked(X), Y),
        lambda: skdoe.src(X, masked(Y)),
        lambda: skdoe.src(masked(X), Y),
        lambda: skdoe.sobol_indices(lambda X: np.ma.sqrt(X[:, 0] - 0.1), BOX),
        lambda: metrics.min_distance(masked(X)),
        lambda: metrics.min_distance(masked(X), BOX),
    ],
)
def test_other_masked_entries_are_refused_as_nan_is(call):
    with pytest.raises(ValueError, match=r"NaN|finite"):
        call()
