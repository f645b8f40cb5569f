"""Fit a memory-mapped float32 table with the default additive model; record time and peak memory (Linux)."""

from __future__ import annotations

import re
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from solvers.harness import Report, make_parser
from spamtree import SparseAdditiveRegressor
from spamtree.datasets import make_additive

BLOCK = 100_000


def write_table(path, problem, n_rows):
    """Simulate rows block by block into a .npy file, and return their responses."""
    X = np.lib.format.open_memmap(path, "w+", np.float32, (n_rows, problem.X.shape[1]))
    y = np.empty(n_rows)
    for first in range(0, n_rows, BLOCK):
        block = problem.draw(min(BLOCK, n_rows - first), random_state=first)
        X[first : first + BLOCK], y[first : first + BLOCK] = block.X, block.y
    X.flush()
    return y


def private_gigabytes():
    """The process's own memory. The mapped file's pages are left out: the system drops them at will."""
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def watch_memory(done):
    peak = private_gigabytes()
    while not done.wait(0.005):
        peak = max(peak, private_gigabytes())
    return peak


def timed(function, *arguments):
    """The result, the seconds, and the peak of private memory."""
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        peak, start = pool.submit(watch_memory, done), time.perf_counter()
        try:
            result = function(*arguments)
        finally:
            done.set()
        return result, time.perf_counter() - start, peak.result()


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--folder", type=Path, help="for the table, which is deleted afterwards")
    options = parser.parse_args()
    report, sizes = Report("long_data", options.output), [20_000] if options.tiny else options.rows
    problem = make_additive(20_000, options.columns)
    SparseAdditiveRegressor().fit(problem.X.astype(np.float32), problem.y)  # loads or compiles the kernels
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder) / "X.npy"
        y = write_table(path, problem, max(sizes))
        for n_rows in sizes:
            X = np.load(path, mmap_mode="r")[:n_rows]
            model, seconds, peak = timed(SparseAdditiveRegressor().fit, X, y[:n_rows])
            false, missed = problem.errors(model.support_)
            report.add(
                {
                    "size": f"{n_rows:,} x {options.columns:,}",
                    "table (GB)": X.nbytes / 1e9,
                    "fit (s)": seconds,
                    "peak memory (GB)": peak,
                    "predict (s)": timed(model.predict, X)[1],
                    "noise columns": false,
                    "missed columns": missed,
                    "excess risk": problem.excess_risk(model),
                }
            )


if __name__ == "__main__":
    main()
