"""Several responses: one tree or forest for all of them, beside one for each and multi-output CART.

Errors are held-out RMSEs over each response's standard deviation, averaged over the responses.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from solvers.harness import Peers, Report, load, make_parser
from solvers.tree_tables import fold_numbers, held_out, rmse
from spamtree import DyadicForestRegressor, DyadicTreeRegressor
from spamtree.datasets import make_multivariate

TABLES = ("ldpe", "energy", "tecator")


def separately(estimator, X, Y, fold):
    results = [held_out(estimator, X, y, fold) for y in Y.T]
    return {
        "predictions": np.column_stack([result["predictions"] for result in results]),
        "used": np.any([result["used"] for result in results], axis=0),
    }


def describe(result, Y, fold):
    """The error, with the number of columns used in brackets."""
    return f"{rmse(result['predictions'], Y, fold).mean():.3f} ({result['used'].sum(axis=1).mean():.1f})"


def tables(options):
    if options.tiny:
        data = make_multivariate(60, 5)
        yield "simulated", pd.DataFrame(data.X).add_prefix("x"), data.y
    elif options.data is None:
        print("Skipped: every table, since --data was not given")
    else:
        for name in TABLES:
            yield name, *load(name, options.data, several=True)


def main():
    options = make_parser(__doc__).parse_args()
    peers, report = Peers(options), Report("tree_responses", options.output)
    for name, X, responses in tables(options):
        Y, fold = np.asarray(responses / responses.std(axis=0)), fold_numbers(len(X))
        results = {
            "one tree": held_out(DyadicTreeRegressor(), X, Y, fold),
            "a tree each": separately(DyadicTreeRegressor(), X, Y, fold),
            "one forest": held_out(DyadicForestRegressor(), X, Y, fold),
            "a forest each": separately(DyadicForestRegressor(), X, Y, fold),
            "CART": peers.cached("peers", "tree_cart.py", X=X, y=Y, fold=fold),
        }
        cells = {method: describe(result, Y, fold) for method, result in results.items() if result}
        report.add({"table": name, "size": f"{len(X)} x {X.shape[1]}, {Y.shape[1]} responses", **cells})


if __name__ == "__main__":
    main()
