"""Compare solvers on sparse additive least squares: spamtree's back ends, and plain cvxpy programs.

Each method runs from raw X on one thread, at ever finer tolerances, until one judge finds its duality gap
within --gap. A size is ROWSxCOLUMNS. Any installed cvxpy solver can be named after --solvers.

    python -m solvers.compare_solvers --sizes 200x200 --solvers native scs mosek
    python -m solvers.compare_solvers --csv houses.csv --response price
"""

from __future__ import annotations

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from solvers.comparison.methods import BACK_ENDS, methods
from solvers.comparison.plots import plot_gap_against_time, plot_time_against_size
from solvers.comparison.problem import Judge, Problem
from solvers.comparison.trial import run_trial
from solvers.harness import Report, make_parser
from spamtree.datasets import make_additive

SHOWN = ["set-up", "compile", "solve", "first call", "gap", "objective", "support", "exact zeros", "peak MB"]


def size(text):
    n_rows, n_columns = map(int, text.split("x"))
    return n_rows, n_columns


def share(text):
    if not 0 < float(text) <= 1:
        raise ValueError
    return float(text)


def tables(options):
    """Each table's name, its correlation if it is simulated, X and y."""
    if options.csv:
        frame = pd.read_csv(options.csv)
        if options.response not in frame:
            raise ValueError(f"--response must be one of {list(frame)}; got {options.response!r}.")
        y = frame.pop(options.response).to_numpy(dtype=float)
        if np.ptp(y) == 0:
            raise ValueError(f"--response {options.response!r} is constant, so there is nothing to solve.")
        yield options.csv.stem, 0.0, frame, y
        return
    for correlation, (n_rows, n_columns) in product(options.correlations, options.sizes):
        data = make_additive(n_rows, n_columns, correlation=correlation)
        yield (
            f"{n_rows}x{n_columns}" + (f"@{correlation:g}" if correlation else ""),
            correlation,
            data.X,
            data.y,
        )


def compare(problems, options):
    report, every_run, rows = Report("solvers", options.output), [], []
    for problem, correlation in problems:
        judge = Judge(problem)
        for method in methods(options.solvers):
            runs, failure = run_trial(method, problem, judge, options.gap, options.timeout)
            keys = {"problem": problem.name, "share": problem.share, "method": str(method)}
            last = runs[-1] if runs else {}
            outcome = {"status": failure or last["status"], "seconds": None if failure else last["seconds"]}
            shown = {name: last.get(name) for name in SHOWN}
            report.add(keys | outcome | shown, objective=f"{last['objective']:.8g}" if last else None)
            rows.append(keys | outcome | {"cells": problem.X.size, "correlation": correlation})
            every_run += [keys | run for run in runs]
    print(f"\n{report.markdown()}")
    if every_run:
        runs = pd.DataFrame(every_run)
        runs.to_csv(options.output / "solvers_runs.csv", index=False)
        plot_gap_against_time(runs, options.gap, options.output / "solvers_gap.png")
        plot_time_against_size(pd.DataFrame(rows), options.output / "solvers_time.png")
    print(f"Wrote solvers.md, solvers.csv and the plots in {options.output}")


def main(arguments=None):
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--solvers", nargs="+", default=BACK_ENDS)
    add("--sizes", nargs="+", type=size, default=[(100, 50), (200, 200), (500, 200)])
    add("--correlations", nargs="+", type=float, default=[0.0])
    add("--shares", nargs="+", type=share, default=[0.1], help="alpha over the least that empties the model")
    add("--csv", type=Path, help="your own table, instead of the simulated ones")
    add("--response", help="its column to predict")
    add("--rho-ratio", type=float, default=0.03)
    add("--n-basis", type=int, default=10)
    add("--gap", type=float, default=1e-6, help="the common duality gap, over the null loss")
    add("--timeout", type=float, default=300, help="seconds for all of one method's runs on one problem")
    options = parser.parse_args(arguments)
    if options.tiny:
        options.sizes, options.n_basis, options.gap = [(40, 10)], 3, 1e-3
    try:
        problems = [
            (Problem(name, X, y, options.rho_ratio, options.n_basis).at(share), correlation)
            for name, correlation, X, y in tables(options)
            for share in options.shares
        ]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    compare(problems, options)


if __name__ == "__main__":
    main()
