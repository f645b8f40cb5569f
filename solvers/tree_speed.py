"""Seconds on one thread: tuned fits beside the peers, growth with rows and columns, and every other call."""

from __future__ import annotations

import tracemalloc
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from solvers.harness import Peers, Report, make_parser, measure, ratio
from solvers.tree_tables import padded_tables
from spamtree import DyadicForestRegressor, DyadicTreeRegressor
from spamtree.datasets import make_additive
from spamtree.model_selection import fit_path

ESTIMATORS = {"tree": DyadicTreeRegressor, "forest": DyadicForestRegressor}


def sparse_truth(n, d):
    data = make_additive(n, d)
    return data.X, data.y


def dense_truth(n, d):
    """Every column matters, the j-th in proportion to 1/j: the slowest case for sparse leaves."""
    random, j = np.random.default_rng(0), np.arange(1, d + 1)
    X = random.random((n, d))
    return X, np.sin(3 * X + j) @ (1 / j) + X[:, 0] * X[:, 1] + 0.3 * random.normal(size=n)


def seconds(function, *arguments, repeats=3):
    return measure(partial(function, *arguments), repeats, budget=1.0, warm_up=False).best


def cubist_seconds(peers, **inputs):
    """That of the faster of its two packages."""
    results = (
        peers.run("r", "tree_cubist_time.R", **inputs),
        peers.run("peers", "tree_cubist_python.py", **inputs),
    )
    return min((result["seconds"] for result in results if result), default=None)


def padded(options, report):
    peers = Peers(options)
    for name, X, y in padded_tables(options):
        tree, forest = (seconds(estimator().fit, X, y) for estimator in ESTIMATORS.values())
        cubist, committees = (cubist_seconds(peers, X=X, y=y, committees=count) for count in (1, 10))
        lightgbm = peers.run("peers", "tree_lightgbm.py", X=X, y=y).get("seconds")
        times = {
            "tree": tree,
            "forest": forest,
            "Cubist": cubist,
            "committees": committees,
            "LightGBM": lightgbm,
        }
        ratios = {
            "Cubist / tree": ratio(cubist, tree),
            "Cubist / forest": ratio(cubist, forest),
            "LightGBM / forest": ratio(lightgbm, forest),
        }
        report.add({"table": name} | times | ratios)


def cart(options, report):
    for truth, simulate in {"4 columns": sparse_truth, "all columns": dense_truth}.items():
        X, y = simulate(500 if options.tiny else 100_000, 50)
        models = {name: estimator() for name, estimator in ESTIMATORS.items()}
        for name, model in (models | {"CART": DecisionTreeRegressor(), "linear": LinearRegression()}).items():
            report.add(
                {
                    "truth": truth,
                    "model": name,
                    "fit, s": seconds(model.fit, X, y),
                    "predict all, ms": 1e3 * seconds(model.predict, X),
                    "predict one row, us": 1e6 * seconds(model.predict, X[:1], repeats=300),
                }
            )


def peak_bytes(function):
    """NumPy's and numba's allocations, which are all the large ones."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling(options, report):
    sizes = [(10_000, 50), (100_000, 50), (1_000_000, 50), (1000, 500), (1000, 5000), (1000, 50_000)]
    for n, d in [(200, 5)] if options.tiny else sizes:
        X, y = sparse_truth(n, d)
        row = {"size": f"{n:,} x {d:,}"}
        for name, estimator in ESTIMATORS.items():
            row[f"{name}, s"] = seconds(estimator().fit, X, y)
        report.add(
            row | {"tree's memory / X": peak_bytes(partial(DyadicTreeRegressor().fit, X, y)) / X.nbytes}
        )


def draw(plot):
    figure = plot().figure
    figure.canvas.draw()
    plt.close(figure)


def interfaces(options, report):
    calls = {}
    for n in [100] if options.tiny else [100, 10_000]:
        X, y = sparse_truth(n, 20)
        tree = DyadicTreeRegressor().fit(X, y)
        fits = {
            "defaults": {},
            'selection="cv"': {"selection": "cv"},
            "degree=3": {"degree": 3},
            'search="randomized", degree=1': {"search": "randomized", "degree": 1},
            'penalty="minimax", degree=1': {"penalty": "minimax", "degree": 1},
        }
        jobs = {
            f"fit, {name}": partial(DyadicTreeRegressor(**fit).fit, X, y) for name, fit in fits.items()
        } | {
            "fit_path, degree=1": partial(fit_path, DyadicTreeRegressor(degree=1, scaling="quantile"), X, y),
            "apply": partial(tree.apply, X),
            **{name: getattr(tree, name) for name in ("summary", "leaves", "to_text", "to_dict")},
            **{f"{name}, drawn": partial(draw, getattr(tree, name)) for name in ("plot", "plot_partition")},
        }
        for name, job in jobs.items():
            calls.setdefault(name, {})[f"{n:,} x 20, ms"] = 1e3 * seconds(job)
    for name, times in calls.items():
        report.add({"call": name} | times)


def main():
    parts = {part.__name__: part for part in (padded, cart, scaling, interfaces)}
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    X, y = sparse_truth(200, 5)
    DyadicForestRegressor().fit(X, y).predict(X)  # loads or compiles the kernels
    for part in options.parts:
        parts[part](options, Report(f"tree_speed_{part}", options.output))


if __name__ == "__main__":
    main()
