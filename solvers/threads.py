"""What a second thread buys on folds, subsamples, forests and nodes, and whether the results are the same."""

from __future__ import annotations

import hashlib
from functools import partial

import numpy as np

from solvers.harness import Report, make_parser, measure
from spamtree import (
    AdditiveGraphicalModel,
    CopulaGraphicalModel,
    DyadicForestRegressor,
    DyadicTreeRegressor,
    SparseAdditiveRegressor,
)
from spamtree.datasets import make_additive, make_graph, make_nonlinear_graph
from spamtree.model_selection import stability_selection
from spamtree.model_selection.parallel import run


def digests(_, data, n_jobs):
    """Work that releases the GIL and stays in the cache: the most that the machine can give."""
    return run(lambda block, _: hashlib.sha512(block).digest(), range(100), shared=data.X, n_jobs=n_jobs)


def predictions(estimator, data, n_jobs):
    return estimator(n_jobs=n_jobs).fit(data.X, data.y).predict(data.X[:100])


def frequencies(estimator, data, n_jobs):
    return stability_selection(
        estimator(), data.X, data.y, max_selected=10, n_jobs=n_jobs
    ).frequencies


def edges(estimator, data, n_jobs):
    return estimator(n_jobs=n_jobs).fit(data.X).adjacency_


ADDITIVE_FOLDS = partial(SparseAdditiveRegressor, selection="cv", refit=False, rho_ratio=0.03)
TREE_FOLDS = partial(DyadicTreeRegressor, selection="cv", degree=1, scaling="range")
STARS = partial(CopulaGraphicalModel, selection="stars")

# Each case: what is run, on which estimator, the simulator, and its rows and columns.
CASES = {
    "machine": (digests, None, make_additive, 10_000, 50),
    "additive-folds": (predictions, ADDITIVE_FOLDS, make_additive, 20_000, 200),
    "small-additive-folds": (predictions, ADDITIVE_FOLDS, make_additive, 1000, 1000),
    "tree-folds": (predictions, TREE_FOLDS, make_additive, 30_000, 50),
    "graph-folds": (edges, partial(CopulaGraphicalModel, selection="cv"), make_graph, 1000, 300),
    "additive-subsamples": (frequencies, SparseAdditiveRegressor, make_additive, 5000, 100),
    "tree-subsamples": (frequencies, DyadicTreeRegressor, make_additive, 2000, 50),
    "graph-subsamples": (edges, STARS, make_graph, 500, 400),
    "forest": (predictions, DyadicForestRegressor, make_additive, 20_000, 50),
    "copula-nodes": (edges, partial(CopulaGraphicalModel, method="neighborhood"), make_graph, 500, 1500),
    "additive-nodes": (edges, AdditiveGraphicalModel, make_nonlinear_graph, 20_000, 40),
    "small-additive-nodes": (edges, AdditiveGraphicalModel, make_nonlinear_graph, 2000, 60),
}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many runs counts")
    options = parser.parse_args()
    report = Report("threads", options.output)
    for case in options.cases:
        job, estimator, simulator, n, d = CASES[case]
        job(estimator, simulator(200, 10), 1)  # loads or compiles the kernels
        data = simulator(200, 10) if options.tiny else simulator(n, d)
        one, two = (
            measure(partial(job, estimator, data, n_jobs), options.repeats, warm_up=False)
            for n_jobs in (1, 2)
        )
        report.add(
            {
                "case": case,
                "size": " x ".join(f"{size:,}" for size in data.X.shape),
                "one thread": one.best,
                "two threads": two.best,
                "speed-up": one.best / two.best,
                "identical": np.array_equal(one.result, two.result),
            }
        )


if __name__ == "__main__":
    main()
