"""Calling the user's function on a batch of runs."""

from __future__ import annotations

import os
import signal
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from contextlib import contextmanager, suppress
from itertools import starmap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor
from joblib.parallel import LokyBackend, get_active_backend

from skdoe.utils.calls import check_call
from skdoe.utils.rows import unmasked

if TYPE_CHECKING:  # each worker imports this module, and need not wait for pandas or SciPy
    from skdoe.active.runs import RunTable
    from skdoe.space import Space
    from skdoe.utils.typing import Array

_GRACE = 0.5  # seconds from Ctrl-C to the stop, for results that are on their way from workers
_IDLE = 300  # seconds after which a worker with no run ends, as it must if its parent was killed


class Outcome(NamedTuple):
    """What became of the run at ``position`` of the table."""

    position: int
    y: float
    error: str = ""
    gradient: Array | None = None
    traceback: str = ""
    is_misshapen: bool = False


class Oracle:
    """The user's function, and the processes that call it until :meth:`close`."""

    def __init__(self, function: Callable[..., Any], n_jobs: int | None) -> None:
        self.function, self.n_jobs = function, n_jobs
        self.backend = get_active_backend()[0]
        self._executors: dict[int, Any] = {}

    def check(self, space: Space) -> None:
        """Raise before any run is spent, if the function cannot take a point of ``space``."""
        if space.names is None:
            check_call(self.function, "oracle must take one point as a 1-D array", None)
        else:
            rule = f"oracle must take one keyword argument for each of {space.names}"
            check_call(self.function, rule, **dict.fromkeys(map(str, space.names)))

    def outcomes(
        self, table: RunTable, positions: Array, stop: threading.Event
    ) -> Generator[Outcome, None, None]:
        """Yield each run's outcome as soon as it is known. Once ``stop`` is set, begin no more."""
        rows = table.space.decode(table.values[positions])
        points = rows if table.space.names is None else rows.to_dict("records")
        pairs = zip(points, positions.tolist(), strict=True)
        tasks = ((self.function, *pair) for pair in pairs if not stop.is_set())
        if (n_workers := effective_n_jobs(self.n_jobs)) == 1:
            yield from starmap(call_once, tasks)
            return
        with _late_interrupt(stop) as interruptions:
            if type(self.backend) is LokyBackend or hasattr(self.backend, "client"):
                results = self._one_by_one(tasks, n_workers)
            else:  # one run per task, so that no result waits in a worker for the others
                results = Parallel(
                    self.n_jobs,
                    return_as="generator_unordered",
                    batch_size=1,
                    pre_dispatch="n_jobs",
                )(starmap(delayed(_in_worker), tasks))
            for result in results:
                if isinstance(result, BaseException):
                    interruptions.append(result)
                    stop.set()
                elif np.isfinite(result.y) or not interruptions:  # Ctrl-C may be why it failed
                    yield result

    def _one_by_one(
        self, tasks: Iterator[tuple[Any, ...]], n_workers: int
    ) -> Iterator[Outcome | BaseException]:
        """Keep each worker busy with a run of its own, which alone fails if the worker dies.

        Under ``Parallel``, one death would kill all loky's workers, or wait for Dask forever.
        """
        running: dict[Any, tuple[int, int]] = {}
        while True:
            idle = sorted(set(range(n_workers)) - {worker for worker, _ in running.values()})
            for worker, task in zip(idle, tasks, strict=False):
                running[self._submit(worker, n_workers, task)] = worker, task[-1]
            if not running:
                return
            for future in wait(running, _GRACE / 5, FIRST_COMPLETED).done:
                position, error = running.pop(future)[1], future.exception()
                if type(error).__name__ in ("TerminatedWorkerError", "KilledWorker"):
                    message = f"{type(error).__name__}: the worker process died during this run."
                    yield Outcome(position, np.nan, message, traceback=f"{message}\n{error}")
                else:
                    yield error or future.result()

    def _submit(self, worker: int, n_workers: int, task: tuple[Any, ...]) -> Any:
        if worker in self._executors:
            with suppress(BrokenExecutor):
                return self._executors[worker].submit(_in_worker, *task)
        backend = self.backend
        if isinstance(backend, LokyBackend):
            share = str(backend.inner_max_num_threads or max(cpu_count() // n_workers, 1))
            limits = {name: os.environ.get(name, share) for name in backend.MAX_NUM_THREADS_VARS}
            executor = ProcessPoolExecutor(1, timeout=_IDLE, env=limits)
        else:
            executor = backend.client.get_executor(**{"pure": False} | backend.submit_kwargs)
        self._executors[worker] = executor
        return executor.submit(_in_worker, *task)

    def close(self) -> None:
        """End the runs that are still under way, and let the workers go."""
        options = (
            {"kill_workers": True} if isinstance(self.backend, LokyBackend) else {"wait": False}
        )
        for executor in self._executors.values():
            executor.shutdown(**options)


@contextmanager
def _late_interrupt(stop: threading.Event) -> Iterator[list[BaseException]]:
    """Hold back Ctrl-C for a moment, or the results that are just arriving would be dropped."""
    held: list[BaseException] = []
    timer = threading.Timer(_GRACE, signal.raise_signal, [signal.SIGINT])

    def hold(*_: Any) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        held.append(KeyboardInterrupt())
        stop.set()
        timer.start()

    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if is_ours:
        signal.signal(signal.SIGINT, hold)
    try:
        yield held
    finally:
        timer.cancel()
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if held:
        raise held[0]


def _in_worker(oracle: Callable[..., Any], point: Any, position: int) -> Outcome | BaseException:
    """Hand back even an interruption as a result, so that the others' results are not dropped."""
    try:
        return call_once(oracle, point, position)
    except (KeyboardInterrupt, SystemExit) as interruption:
        return interruption


def call_once(oracle: Callable[..., Any], point: Any, position: int) -> Outcome:
    """Return the outcome of one run, which is a failure if the oracle raises."""
    try:
        result = oracle(**point) if isinstance(point, dict) else oracle(point)
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
        return Outcome(position, np.nan, message, traceback=traceback.format_exc())
    y, slopes = result if isinstance(result, tuple) and len(result) == 2 else (result, ...)
    with suppress(TypeError, ValueError, OverflowError):
        response = float(np.asarray(unmasked(y)).item())
        if slopes is ... or not np.isfinite(response):
            return Outcome(position, response)
        if isinstance(slopes, dict):
            slopes = [slopes.get(name, np.nan) for name in point]
        gradient = np.array(unmasked(slopes), float).reshape(len(point))
        return Outcome(position, response, gradient=gradient)
    message = (
        "The oracle must return one number, or a number and one derivative per factor; "
        f"it returned {result!r}."
    )
    # Text, or nothing at all, is how some simulators report a failure.
    is_report = isinstance(y, str | None) or (np.iterable(y) and not list(y))
    return Outcome(position, np.nan, message, is_misshapen=not is_report)
