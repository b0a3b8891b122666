"""Timing and reporting for the benchmarks."""

import os
import sys
import time
from pathlib import Path

import pandas as pd

DATA = Path(os.environ.get("SKDOE_DATA", Path(__file__).parent / "../../shared/data")).resolve()


def require_data():
    """Return the folder of outside data, or end the benchmark, saying why."""
    if not DATA.is_dir():
        print(f"Skipped: outside data not found at {DATA}; set SKDOE_DATA.")
        sys.exit(0)
    return DATA


def timed(job, repeats=3, budget=2.0):
    """Return the least time of ``repeats`` calls, fewer past ``budget`` seconds, and a result."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def cpu_time(job):
    """Return the least CPU time of as many calls as begin within 30 ms."""
    times = []
    while sum(times) < 0.03:
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def show(title, rows):
    """Print a list of dicts as a table, and return it as a DataFrame."""
    table = pd.DataFrame(rows)
    print(f"\n{title}\n{table.to_string(index=False, float_format='{:.4g}'.format)}", flush=True)
    return table


def relative_error(truth, prediction):
    """Return the root mean squared error over the standard deviation of the truth."""
    return float(((truth - prediction) ** 2).mean() ** 0.5 / truth.std())


def run_sections(*sections):
    """Call the functions that the command line names, or else all of them."""
    for section in sections:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
