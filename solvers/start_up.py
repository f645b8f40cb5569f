"""Seconds from starting Python to a small default fit, in the first process ever and in a later one.

The first compiles numba's kernels into an empty cache. A later one is shown beside a process that only
imports scikit-learn's linear models and numba.
"""

from __future__ import annotations

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from solvers.harness import Report, make_parser, measure
from solvers.harness.peers import ONE_THREAD

DATA = "X = numpy.random.default_rng(0).random((300, 20)); X[:, 2] += X[:, 1]; y = X[:, 0] ** 2 + X[:, 3] / 3"
CALLS = {
    "SparseAdditiveRegressor": "fit(X, y)",
    "SparseAdditiveClassifier": "fit(X, y > 0.5)",
    "DyadicTreeRegressor": "fit(X, y)",
    "DyadicForestRegressor": "fit(X, y)",
    "CopulaGraphicalModel": "fit(X)",
    "AdditiveGraphicalModel": "fit(X)",
}


def seconds(code, cache, repeats):
    environment = os.environ | ONE_THREAD | {"NUMBA_CACHE_DIR": cache}
    process = partial(subprocess.run, [sys.executable, "-c", code], env=environment, check=True)
    return measure(process, repeats, budget=10, warm_up=False).best


def stored(cache):
    return {path: path.stat().st_mtime_ns for path in Path(cache).rglob("*.nbc")}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--estimators", nargs="+", choices=CALLS, default=list(CALLS))
    options = parser.parse_args()
    report = Report("start_up", options.output)
    for name in options.estimators[: 1 if options.tiny else None]:
        code = f"import numpy, spamtree; {DATA}; spamtree.{name}().{CALLS[name]}"
        with TemporaryDirectory() as cache:
            first, kernels = seconds(code, cache, 1), stored(cache)
            later, imports = seconds(code, cache, 3), seconds("import sklearn.linear_model, numba", cache, 3)
            times = {"first s": first, "later s": later, "imports s": imports, "ratio": later / imports}
            report.add({"estimator": name, **times, "compiles again": stored(cache) != kernels})


if __name__ == "__main__":
    main()
