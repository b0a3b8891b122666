import pytest
from sklearn.dummy import DummyRegressor

from skdoe import ActiveLearner, RandomSampler

SQUARE = {"a": (0, 1), "b": (0, 1)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.csv"


@pytest.fixture(scope="session")
def dummy():
    """Build a learner that costs nothing to fit, for tests of its bookkeeping."""

    def build(space=SQUARE, **options):
        options = {"budget": 8, "n_initial": 4, "random_state": 0} | options
        return ActiveLearner(
            DummyRegressor(), "random", space=space, initial=RandomSampler(), **options
        )

    return build
