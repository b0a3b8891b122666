import numpy as np
import pytest
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdoe import ActiveLearner, ExpectedImprovement
from skdoe.metrics import best_observed


@pytest.mark.parametrize(
    ("strategy", "sign"), [("random", 1), (ExpectedImprovement(maximize=False), -1)]
)
def test_best_observed_is_greater_for_a_better_optimum(strategy, sign):
    X = np.linspace(0, 1, 16)[:, None]
    y = 5 + np.sin(6 * X[:, 0])
    model = make_pipeline(
        StandardScaler(), ActiveLearner(strategy=strategy, budget=8, random_state=0)
    )
    scores = cross_validate(model, X, y, cv=2, scoring=best_observed, error_score="raise")
    np.testing.assert_allclose(scores["test_score"], [(sign * y[8:]).max(), (sign * y[:8]).max()])


def test_best_observed_takes_a_direction_for_a_strategy_with_none():
    learner = ActiveLearner(strategy="random", budget=3).fit([[0], [1], [2]], [4, 9, 1])
    assert best_observed(learner, maximize=False) == -1
