"""Oracles that fail, and batches made in parallel."""

import os
import signal
import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from pandas.testing import assert_frame_equal


@pytest.fixture
def quick(dummy):
    return partial(dummy, {"a": (0, 1)}, n_initial=8)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (lambda: np.nan, "The response was nan."),
        (lambda: -np.inf, "The response was -inf."),
        (lambda: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda: None, "must return one number"),
        (lambda: [1, 2], "must return one number"),
        (lambda: (1, [1, 2]), "one derivative per factor"),
    ],
)
def test_failure_is_recorded_with_its_message(quick, outcome, message):
    learner = quick(budget=12).tell([[0.25]], [0.25])
    runs = learner.run(lambda a: outcome() if a > 0.5 else a).runs_
    assert (runs.status == np.where(runs.a > 0.5, "failed", "done")).all()
    assert runs.error[runs.a > 0.5].str.contains(message, regex=False).all()
    assert runs.a.is_unique


def test_failure_of_the_whole_initial_design_shows_the_first_traceback(quick):
    def broken(a):
        raise KeyError("mesh")

    learner = quick(n_initial=4)
    with pytest.raises(RuntimeError, match=r"(?s)All 4 runs.*Traceback.*in broken.*mesh"):
        learner.run(broken)
    assert learner.runs_.status.tolist() == ["failed"] * 4
    with pytest.raises(RuntimeError, match="mesh"):
        learner.set_params(budget=4).run(broken)


def test_one_early_failure_does_not_stop_the_initial_design(quick):
    learner = quick()
    first = learner.ask(1).a[0]
    assert learner.run(lambda a: 1 / (a - first.item())).runs_.status.eq("done").sum() == 7


def check_parallel_campaign(quick, folder, can_die):
    """The first run ends only once all the others are journalled; the second kills its worker."""
    path, points = folder / "runs.csv", quick().ask(8).a.tolist()

    def oracle(a):
        with (folder / f"call {points.index(a)}").open("a") as log:
            log.write("x")
        if a == points[1]:
            os._exit(1) if can_die else 1 / 0
        deadline = time.monotonic() + 60
        while a == points[0] and path.read_text().count("pending") > 1:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return a

    runs = quick(n_jobs=2).open_journal(path).run(oracle).runs_
    assert runs.status.tolist() == ["done", "failed"] + ["done"] * 6
    assert ("worker process died" if can_die else "ZeroDivisionError") in runs.error[1]
    assert runs.y.drop(1).tolist() == points[:1] + points[2:]
    assert_frame_equal(quick().open_journal(path).runs_, runs)
    assert [(folder / f"call {k}").read_text() for k in range(8)] == ["x"] * 8


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_results_are_journalled_as_they_arrive_and_a_death_costs_one_run(quick, tmp_path, backend):
    with parallel_config(backend):
        check_parallel_campaign(quick, tmp_path, can_die=backend == "loky")


def test_dask(quick, tmp_path):
    distributed, dask = pytest.importorskip("distributed"), pytest.importorskip("dask")
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster),
        parallel_config("dask"),
    ):
        check_parallel_campaign(quick, tmp_path, can_die=True)


@pytest.fixture
def ctrl_c():
    """A shell's background job starts with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("how", ["signal", "raise"])
def test_ctrl_c_keeps_all_that_finished(quick, tmp_path, n_jobs, how):
    path, finished, points = tmp_path / "runs.csv", [], quick().ask(8).a.tolist()
    release = threading.Event()

    def oracle(a):
        if a == points[3]:
            if how == "raise":
                raise KeyboardInterrupt
            signal.raise_signal(signal.SIGINT)
            release.wait(30)  # a long run, which Ctrl-C must not wait for
        finished.append(a)
        return a

    with parallel_config("threading"), pytest.raises(KeyboardInterrupt):
        quick(n_jobs=n_jobs).open_journal(path).run(oracle)
    kept = list(map(float, pd.read_csv(path, dtype=str).y.dropna()))
    assert sorted(kept) == sorted(finished)
    assert points[3] not in kept
    release.set()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert quick().open_journal(path).run(lambda a: a).runs_.y.tolist() == points
