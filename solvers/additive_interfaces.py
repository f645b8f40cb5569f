"""The time of everything that users call on an additive model, on one thread.

options  a tuned fit with each loss, kernel, constraint and criterion, over the default's time
results  prediction beside scikit-learn's CART and LinearRegression; components, bands, summary and plots
growth   time and peak memory of the default fit as the rows, or the columns, grow tenfold
"""

from __future__ import annotations

import tracemalloc
from functools import partial
from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from solvers.additive_speed import make_model, problem
from solvers.harness import Report, make_parser, measure

ARGUMENTS = {
    "loss": ["huber", "quantile"],
    "kernel": ["sobolev1", "sobolev3", "gaussian", "matern", "periodic", "linear", "polynomial"],
    "constraints": [{0: "increasing", 1: "convex"}],
    "scaling": ["quantile"],
    "selection": ["cv", "bic", "ebic", "gcv", "theory"],
    "refit": [False],
}


def variations(case):
    """A name, a model, X and y for each way to fit."""
    X, y, _ = problem(case, None)
    yield "default", make_model(), X, y
    for name, values in ARGUMENTS.items():
        for value in values:
            yield f"{name}={value}", make_model().set_params(**{name: value}), X, y
    yield "constraints, refit=False", make_model(constraints=ARGUMENTS["constraints"][0], refit=False), X, y
    for loss in ("logistic", "poisson"):
        yield loss, make_model(loss), X, problem(case, None, loss)[1]
    yield "three classes", make_model("logistic"), X, pd.qcut(y, 3, labels=False)
    yield "three responses", make_model(), X, y[:, None] + X[:, :3]
    yield "correlation 0.9", make_model(), *problem(f"{case}@0.9", None)[:2]
    yield "ten values a column", make_model(), np.floor(10 * X), y
    yield "sparse, 10% stored", make_model(), sparse.csr_array(X * (X > 0.9)), y
    frame = pd.DataFrame(X).add_prefix("x")
    yield "frame", make_model(), frame, y
    factors = {name: pd.cut(frame[name], 8).astype(str) for name in frame.columns[::5]}
    yield "frame, a fifth text", make_model(), frame.assign(**factors), y


def time_options(options):
    seconds = {}
    for case in ["100x8"] if options.tiny else options.cases:
        for name, model, X, y in variations(case):
            if options.only is None or name == "default" or any(word in name for word in options.only):
                fit = partial(model.fit, X, y)
                timing = measure(fit, repeats=3, budget=0.3, warm_up=not seconds.get(name))
                seconds.setdefault(name, {})[f"{case} s"] = timing.best
    for name, cells in seconds.items():
        yield {"fit": name, **cells}


def drawn(plot):
    plot()
    plt.gcf().savefig(BytesIO())
    plt.close("all")


def time_results(options):
    X, y, _ = problem("100x8" if options.tiny else "10000x20", None)
    many = np.resize(X, (1_000 if options.tiny else 1_000_000, X.shape[1]))
    model, tree, line = (m.fit(X, y) for m in (make_model(), DecisionTreeRegressor(), LinearRegression()))
    frame = pd.DataFrame(X).add_prefix("x")
    named, named_line, row = make_model().fit(frame, y), LinearRegression().fit(frame, y), frame[:1]
    calls = {
        f"predict, {len(many):,} rows": (partial(model.predict, many), partial(tree.predict, many)),
        "predict, one row": (partial(model.predict, X[:1]), partial(line.predict, X[:1])),
        "predict, one row of a frame": (partial(named.predict, row), partial(named_line.predict, row)),
        f"predict_components, {len(many):,} rows": (partial(model.predict_components, many), None),
        f"predict_interval, {len(many):,} rows": (partial(model.predict_interval, many), None),
        f"component_bands, {len(many):,} rows": (partial(model.component_bands, many), None),
        "components": (model.components, None),
        "summary": (lambda: str(model.summary()), None),
        "plot, saved as PNG": (partial(drawn, partial(model.plot, X, y)), None),
    }
    for name, pair in calls.items():
        ours, theirs = (call and 1e3 * measure(call, repeats=200, budget=0.3).best for call in pair)
        yield {"call": name, "ms": ours, "scikit-learn ms": theirs}


def time_growth(options):
    rows = [f"{10**power}x20" for power in range(2, 7)]
    columns = [f"500x{5 * 10**power}" for power in range(5)]
    for case in ["100x8"] if options.tiny else rows + columns:
        fit = partial(make_model().fit, *problem(case, None)[:2])
        seconds = measure(fit, repeats=3, budget=0.5).best
        tracemalloc.start()
        fit()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        yield {"case": case, "s": seconds, "peak MB beyond X": peak / 1e6}


PARTS = {"options": time_options, "results": time_results, "growth": time_growth}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cases", nargs="+", default=["300x20", "20000x50"], metavar="ROWSxCOLUMNS")
    parser.add_argument("--only", nargs="+", metavar="WORD", help="time just the fits whose names have one")
    options = parser.parse_args()
    for part in options.parts:
        report = Report(f"additive_interfaces_{part}", options.output)
        for row in PARTS[part](options):
            report.add(row)


if __name__ == "__main__":
    main()
