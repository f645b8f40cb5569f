"""The time of every call on a graph, and how a default fit grows with its table. No peer is run.

Cases: calls (on small, wide and long tables), rows and columns (ten times as many of each).
"""

import tracemalloc
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from solvers.harness import Report, make_parser, measure
from spamtree import AdditiveGraphicalModel, CopulaGraphicalModel
from spamtree.datasets import make_graph, make_nonlinear_graph

COPULA, ADDITIVE = (CopulaGraphicalModel, make_graph), (AdditiveGraphicalModel, make_nonlinear_graph)
GROWTH = {
    "rows": [(*COPULA, 100_000, 20, 1_000_000, 20), (*ADDITIVE, 5_000, 20, 50_000, 20)],
    "columns": [(*COPULA, 500, 1_000, 500, 10_000), (*ADDITIVE, 500, 50, 500, 500)],
}


def fit(X, sample_weight=None, **settings):
    return CopulaGraphicalModel(**settings).fit(X, sample_weight=sample_weight)


def draw(model):
    figure = model.plot().figure
    figure.canvas.draw()
    plt.close(figure)


def copula_calls(n, d):
    X, rng = make_graph(n, d).X, np.random.default_rng(0)
    gappy = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    survey = np.digitize(np.log(X), [-1.2, -0.4, 0.4, 1.2])
    options = [
        *(("correlation", kind) for kind in ("pearson", "spearman", "kendall")),
        ("method", "glasso"),
        *(("selection", name) for name in ("ebic", "cv", "stars")),
    ]
    model = fit(X)
    return {
        "NumPy's sort and corrcoef": lambda: (np.sort(X, axis=0), np.corrcoef(X.T)),
        "default fit": partial(fit, X),
        "a frame": partial(fit, pd.DataFrame(X).add_prefix("x")),
        "with weights": partial(fit, X, rng.uniform(0.5, 1.5, n)),
        "a tenth missing": partial(fit, gappy),
        "five-level items": partial(fit, survey),
        **{f"`{name}={value!r}`": partial(fit, X, **{name: value}) for name, value in options},
        "transform": partial(model.transform, X),
        "transform, one row": partial(model.transform, X[:1]),
        "score": partial(model.score, X),
        "sample, as many rows": partial(model.sample, n),
        "summary": lambda: str(model.summary()),
        "plot": partial(draw, model),
    }


def calls(tiny):
    for call in copula_calls(100, 5).values():
        call()  # loads or compiles the kernels
    sizes = [(100, 5)] if tiny else [(100, 5), (500, 1_000), (100_000, 20)]
    tables = {f"{n:,} x {d:,}": copula_calls(n, d) for n, d in sizes}
    timed = partial(measure, repeats=3, budget=0.5, warm_up=False)
    for name in tables["100 x 5"]:
        yield {"seconds": name} | {size: timed(table[name]).best for size, table in tables.items()}


def cost(estimator, data):
    """The seconds and the peak bytes of a default fit, and its F1. Tracing is slow, so it has its own run."""
    tracemalloc.start()
    estimator().fit(data.X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    timing = measure(lambda: estimator().fit(data.X), repeats=3, budget=2, warm_up=False)
    return timing.best, peak, data.f1(timing.result.adjacency_)


def growth(cases, tiny):
    for estimator, simulate, *sizes in cases:
        estimator().fit(simulate(100, 10).X)
        small, large = ((100, 10), (200, 20)) if tiny else (sizes[:2], sizes[2:])
        seconds, peak, _ = cost(estimator, simulate(*small))
        more_seconds, higher_peak, f1 = cost(estimator, simulate(*large))
        yield {
            "model": estimator.__name__,
            "from": "{:,} x {:,}".format(*small),
            "to": "{:,} x {:,}".format(*large),
            "seconds there": more_seconds,
            "peak MB": higher_peak / 1e6,
            "F1": f1,
            "times the time": more_seconds / seconds,
            "times the memory": higher_peak / peak,
        }


CASES = {"calls": calls} | {name: partial(growth, cases) for name, cases in GROWTH.items()}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    plt.switch_backend("agg")
    for name in options.cases:
        report = Report(f"graph_{name}", options.output)
        for cells in CASES[name](options.tiny):
            report.add(cells)


if __name__ == "__main__":
    main()
