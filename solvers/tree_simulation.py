"""Liu and Chen's three simulated models: the paper's trees and the default beside CART.

Each design has 200 rows and 100 columns. The default tunes itself; the others get 200 more rows to tune on.
"""

from __future__ import annotations

from functools import partial
from itertools import product

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from solvers.harness import Report, make_parser
from spamtree import DyadicTreeRegressor
from spamtree.datasets import make_multivariate
from spamtree.model_selection import ValidationSet

MODELS = ("linear", "additive", "interacting")
CORRELATIONS = {0: 0.0, 1: 0.5}
"""For each value of the paper's t."""

PAPER = {"penalty": "minimax", "scaling": "range", "min_samples_split": 6, "max_level": 6}
CART_LEAVES = (2, 3, 4, 6, 8, 11, 15, 20, 28)


def default(data, validation):
    model = DyadicTreeRegressor().fit(data.X, data.y)
    return model, model.support_


def paper(data, validation, **settings):
    selection = ValidationSet(validation.X, validation.y, n_alphas=30, patience=3)
    model = DyadicTreeRegressor(selection=selection, **PAPER, **settings).fit(data.X, data.y)
    return model, model.support_


def cart(data, validation):
    trees = [
        DecisionTreeRegressor(min_samples_split=6, max_leaf_nodes=count, random_state=0).fit(data.X, data.y)
        for count in CART_LEAVES
    ]
    best = min(trees, key=lambda tree: ((tree.predict(validation.X) - validation.y) ** 2).sum())
    return best, best.feature_importances_ > 0


METHODS = {"default": default, "CART": cart} | {
    f"{search}-{degree}": partial(paper, search=search, degree=degree)
    for search, degree in product(["greedy", "randomized"], [0, 1])
}


def outcome(method, data):
    """Whether exactly the true columns are used, and the excess test MSE summed over the two responses."""
    model, support = method(data, data.draw(len(data.X), random_state=0))
    return (support == data.support).all(), data.excess_risk(model, 1000)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--designs", type=int, default=100)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--t", nargs="+", type=int, choices=CORRELATIONS, default=list(CORRELATIONS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    report = Report("tree_simulation", options.output)
    n_designs, n_columns = (1, 6) if options.tiny else (options.designs, 100)
    for t, model in product(options.t, options.models):
        designs = [
            make_multivariate(200, n_columns, model=model, correlation=CORRELATIONS[t], random_state=seed + 2)
            for seed in range(n_designs)
        ]
        row = {"t": t, "model": model}
        for name in options.methods:
            exact, excess = np.transpose([outcome(METHODS[name], data) for data in designs])
            row[name] = f"{exact.sum():.0f} / {excess.mean():.2f}"
        report.add(row)


if __name__ == "__main__":
    main()
