"""Settings and fixtures for the tests and for the snippets in the manual."""

import os
from pathlib import Path

import pytest
from hypothesis import settings
from scipy import stats
from threadpoolctl import threadpool_limits

from skdoe import Categorical, Constraint, Integer, Real, Space

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def one_thread_per_worker():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data_dir():
    """The folder of outside data, which is not part of the project."""
    folder = Path(os.environ.get("SKDOE_DATA", Path(__file__).parent / "../shared/data"))
    if not folder.is_dir():
        pytest.skip(f"outside data not found at {folder}; set SKDOE_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def mixed():
    """A space with every kind of factor and of constraint."""
    return Space(
        {
            "a": (0, 1),
            "b": (0, 1),
            "k": Real(1e-4, 0.1, log=True),
            "t": Real(1, 720, step=1),
            "plies": Integer(2, 8),
            "alloy": Categorical(["steel", "alu"]),
            "load": stats.norm(100, 15),
        },
        [Constraint({"a": 1, "b": 1}, high=1.2), lambda X: X["k"] * X["plies"] < 0.5],
    )
