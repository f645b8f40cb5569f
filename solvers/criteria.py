"""The seconds that a fit takes under each way of tuning it."""

from __future__ import annotations

from functools import partial

from solvers.harness import Report, make_parser, measure
from spamtree import (
    AdditiveGraphicalModel,
    CopulaGraphicalModel,
    DyadicForestRegressor,
    DyadicTreeRegressor,
    SparseAdditiveRegressor,
)
from spamtree.datasets import make_additive, make_graph, make_nonlinear_graph

CRITERIA = ["auto", "cv", "aic", "ebic", "evidence", "stars", "theory"]
CASES = [
    (SparseAdditiveRegressor, make_additive, 200, 200),
    (SparseAdditiveRegressor, make_additive, 10_000, 100),
    (DyadicTreeRegressor, make_additive, 10_000, 100),
    (DyadicForestRegressor, make_additive, 10_000, 100),
    (CopulaGraphicalModel, make_graph, 500, 200),
    (AdditiveGraphicalModel, make_nonlinear_graph, 500, 20),
]


def fit(estimator, data):
    return estimator.fit(data.X, getattr(data, "y", None))


def main():
    options = make_parser(__doc__).parse_args()
    report = Report("criteria", options.output)
    for estimator, simulator, n, d in CASES:
        small = simulator(100, 6)
        data = small if options.tiny else simulator(n, d)
        row = {"estimator": estimator.__name__, "size": " x ".join(f"{size:,}" for size in data.X.shape)}
        for name in CRITERIA if estimator is SparseAdditiveRegressor else CRITERIA[:-1]:
            model = estimator(selection=name)
            fit(model, small)  # loads or compiles the kernels
            row[name] = measure(partial(fit, model, data), repeats=3, budget=0.5, warm_up=False).best
        report.add(row)


if __name__ == "__main__":
    main()
