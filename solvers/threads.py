"""What a second thread buys on folds, subsamples, forests and nodes, and whether the results are the same."""

from __future__ import annotations

from functools import partial

import numpy as np

import spamtree
from solvers.harness import Report, make_parser, measure
from spamtree.datasets import make_additive, make_graph, make_nonlinear_graph
from spamtree.model_selection import stability_selection


def predictions(estimator, data, n_jobs):
    return estimator(n_jobs=n_jobs).fit(data.X, data.y).predict(data.X[:100])


def frequencies(estimator, data, n_jobs):
    return stability_selection(estimator(), data.X, data.y, n_pairs=10, n_jobs=n_jobs).frequencies


def edges(estimator, data, n_jobs):
    return estimator(n_jobs=n_jobs).fit(data.X).adjacency_


# Each case: what is run, the estimator and its arguments, the simulator, and its rows and columns.
CASES = {
    "additive-folds": (
        predictions,
        "SparseAdditiveRegressor",
        {"selection": "cv", "refit": False, "rho_ratio": 0.03},
        make_additive,
        50_000,
        200,
    ),
    "small-additive-folds": (
        predictions,
        "SparseAdditiveRegressor",
        {"selection": "cv", "refit": False, "rho_ratio": 0.03},
        make_additive,
        1000,
        1000,
    ),
    "tree-folds": (
        predictions,
        "DyadicTreeRegressor",
        {"selection": "cv", "degree": 1, "scaling": "range"},
        make_additive,
        50_000,
        50,
    ),
    "additive-subsamples": (frequencies, "SparseAdditiveRegressor", {}, make_additive, 20_000, 200),
    "tree-subsamples": (frequencies, "DyadicTreeRegressor", {}, make_additive, 20_000, 50),
    "stars": (edges, "CopulaGraphicalModel", {"selection": "stars"}, make_graph, 500, 500),
    "forest": (predictions, "DyadicForestRegressor", {}, make_additive, 10_000, 50),
    "nodes": (edges, "AdditiveGraphicalModel", {}, make_nonlinear_graph, 500, 100),
}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    report = Report("threads", options.output)
    for case in options.cases:
        job, name, arguments, simulator, n, d = CASES[case]
        job = partial(job, partial(getattr(spamtree, name), **arguments))
        job(simulator(200, 10), 1)  # loads or compiles the kernels
        data = simulator(200, 10) if options.tiny else simulator(n, d)
        one, two = (measure(partial(job, data, n_jobs), repeats=3, warm_up=False) for n_jobs in (1, 2))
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
