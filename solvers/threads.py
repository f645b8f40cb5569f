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
    return stability_selection(estimator(), data.X, data.y, max_selected=10, n_jobs=n_jobs).frequencies


def edges(estimator, data, n_jobs):
    return estimator(n_jobs=n_jobs).fit(data.X).adjacency_


ADDITIVE_FOLDS = partial(SparseAdditiveRegressor, selection="cv", refit=False, rho_ratio=0.03)
TREE_FOLDS = partial(DyadicTreeRegressor, selection="cv", degree=1, scaling="range")
STARS = partial(CopulaGraphicalModel, selection="stars")
LARGE_FOREST = partial(DyadicForestRegressor, 100)
GRAPH_FOLDS = partial(CopulaGraphicalModel, selection="cv")
NEIGHBORHOODS = partial(CopulaGraphicalModel, method="neighborhood")

# Each case: what is run, on which estimator, the simulator, and its rows and columns, small and large.
CASES = {
    "machine": (digests, None, make_additive, (1000, 50), (10_000, 50)),
    "additive-folds": (predictions, ADDITIVE_FOLDS, make_additive, (1000, 1000), (200_000, 100)),
    "tree-folds": (predictions, TREE_FOLDS, make_additive, (10_000, 50), (100_000, 50)),
    "graph-folds": (edges, GRAPH_FOLDS, make_graph, (1000, 300), (2000, 1000)),
    "additive-subsamples": (frequencies, SparseAdditiveRegressor, make_additive, (5000, 100), (50_000, 100)),
    "tree-subsamples": (frequencies, DyadicTreeRegressor, make_additive, (2000, 50), (10_000, 50)),
    "graph-subsamples": (edges, STARS, make_graph, (500, 400), (1000, 1000)),
    "forest": (predictions, DyadicForestRegressor, make_additive, (10_000, 50), (100_000, 50)),
    "forest-of-100": (predictions, LARGE_FOREST, make_additive, (5000, 50), (50_000, 50)),
    "copula-nodes": (edges, NEIGHBORHOODS, make_graph, (500, 1500), (500, 4000)),
    "additive-nodes": (edges, AdditiveGraphicalModel, make_nonlinear_graph, (2000, 60), (100_000, 30)),
}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--large", action="store_true", help="tables on which a fit takes seconds")
    options = parser.parse_args()
    report = Report("threads_large" if options.large else "threads", options.output)
    for case in options.cases:
        job, estimator, simulator, small, large = CASES[case]
        job(estimator, simulator(200, 10), 1)  # loads or compiles the kernels
        data = simulator(*((200, 10) if options.tiny else large if options.large else small))
        # The better of two runs counts, since the first also pays for fresh memory.
        one, two = (
            measure(partial(job, estimator, data, n_jobs), repeats=2, budget=60, warm_up=False)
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
