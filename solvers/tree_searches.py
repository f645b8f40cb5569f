"""The exact prune beside the paper's greedy one, and the optimal search beside greedy growth."""

from __future__ import annotations

from functools import partial
from itertools import product

import numpy as np

from solvers.harness import Report, make_parser, measure
from solvers.tree_simulation import MODELS, PAPER
from spamtree import DyadicTreeRegressor
from spamtree.datasets import make_additive, make_multivariate
from spamtree.model_selection import fit_path

N_ALPHAS = 20


def compare_prunes(designs, settings):
    """Over a path for each design: how the objectives differ, and the seconds to grow and prune."""
    ratios, proved, seconds = [], [], {"exact": 0.0, "greedy": 0.0}
    for data in designs:
        estimators = {prune: DyadicTreeRegressor(prune=prune, **settings) for prune in seconds}
        for prune, estimator in estimators.items():
            path = partial(fit_path, estimator, data.X, data.y, n_alphas=N_ALPHAS)
            seconds[prune] += measure(path, repeats=1, warm_up=data is designs[0]).best
        for exact in list(fit_path(estimators["exact"], data.X, data.y, n_alphas=8))[1:]:
            greedy = estimators["greedy"].set_params(alpha=exact.alpha_).fit(data.X, data.y)
            ratios.append(exact.objective_ / greedy.objective_)
            proved.append(exact.optimality_gap_ == 0)
    savings = 1 - np.array(ratios)
    wins = savings[savings > 1e-9]
    return {
        "cases": len(savings),
        "proved": sum(proved),
        "cheaper": len(wins),
        "costlier": int((savings < -1e-9).sum()),
        "mean saving": f"{wins.mean():.1%}" if len(wins) else None,
        "largest": f"{wins.max():.1%}" if len(wins) else None,
        "exact ms": 1000 * seconds["exact"] / len(designs),
        "greedy ms": 1000 * seconds["greedy"] / len(designs),
    }


def prunes(options):
    report = Report("tree_prunes", options.output)
    sizes = [(60, 5, 1)] if options.tiny else [(200, 100, 3), (1000, 20, 1)]
    for (n, d, n_seeds), penalty, degree in product(sizes, ["minimax", "coefficients"], [0, 1]):
        designs = [
            make_multivariate(n, d, model=model, random_state=seed)
            for model, seed in product(MODELS, range(n_seeds))
        ]
        case = {"size": f"{n:,} x {d}", "penalty": penalty, "degree": degree}
        report.add(case | compare_prunes(designs, PAPER | {"penalty": penalty, "degree": degree}))


def optimum(options):
    report = Report("tree_optimum", options.output)
    n, level = (100, 2) if options.tiny else (1000, 4)
    for d, penalty in product([4, 100], ["coefficients", "minimax"]):
        data = make_additive(n, d)
        model = DyadicTreeRegressor(
            degree=1, penalty=penalty, scaling="range", max_level=level, selection="gcv"
        )
        model.set_params(search="optimal").fit(data.X[:50, :2], data.y[:50])  # loads or compiles the kernels
        timing = measure(partial(model.fit, data.X, data.y), repeats=1, warm_up=False)
        row = {
            "size": f"{n:,} x {d}",
            "penalty": penalty,
            "tuned fit, s": timing.best,
            "columns searched": int(model.searched_.sum()),
            "gap": model.optimality_gap_,
        }
        objective = model.objective_
        greedy = model.set_params(search="greedy", alpha=model.alpha_).fit(data.X, data.y)
        report.add(row | {"objective / greedy growth's": objective / greedy.objective_})


def main():
    parts = {"prunes": prunes, "optimum": optimum}
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
