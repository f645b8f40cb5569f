"""The default tree and forest beside CART, Cubist and LightGBM, on real tables with added noise columns."""

from __future__ import annotations

import warnings
from functools import partial

import numpy as np
from scipy.stats import gmean

from solvers.harness import Peers, Report, make_parser, noise_columns, ratio
from solvers.tree_tables import UNSEEN, fold_numbers, held_out, padded_tables, rmse, unseen_table
from spamtree import DyadicForestRegressor, DyadicTreeRegressor

RIVALS = [("tree", "CART"), ("tree", "Cubist"), ("forest", "LightGBM"), ("forest", "committees")]


def methods(peers):
    return {
        "tree": partial(held_out, DyadicTreeRegressor()),
        "CART": partial(peers.cached, "peers", "tree_cart.py"),
        "Cubist": partial(peers.cached, "r", "tree_cubist.R", committees=1),
        "forest": partial(held_out, DyadicForestRegressor()),
        "LightGBM": partial(peers.cached, "peers", "tree_lightgbm.py"),
        "committees": partial(peers.cached, "r", "tree_cubist.R", committees=10),
    }


def compare(group, tables, peers, output):
    """A table of RMSEs with the noise columns used in brackets, and one of the mean ratios."""
    report, errors, noise = Report(f"tree_accuracy_{group}", output), [], []
    for name, X, y in tables:
        y, fold = y.to_numpy(float), fold_numbers(len(y))
        results = {method: run(X=X, y=y, fold=fold) for method, run in methods(peers).items()}
        results = {method: result for method, result in results.items() if result}
        errors.append({method: rmse(result["predictions"], y, fold) for method, result in results.items()})
        noise.append(
            {method: result["used"].mean(axis=0) @ noise_columns(X) for method, result in results.items()}
        )
        cells = {
            method: f"{error:.{4 if error < 1e4 else 6}g} ({noise[-1][method]:.2g})"
            for method, error in errors[-1].items()
        }
        report.add({"table": name, "leaves": np.mean(results["tree"]["leaves"]), **cells})
    means = Report(f"tree_ratios_{group}", output)
    for ours, peer in RIVALS if errors else []:
        ratios = np.array([ratio(error[ours], error.get(peer)) for error in errors])
        means.add(
            {
                "RMSE of": f"{ours} / {peer}",
                "geometric mean": gmean(ratios),
                "worst": ratios.max(),
                "wins": f"{(ratios < 1).sum()} of {len(ratios)}",
                "our noise columns": np.mean([counts[ours] for counts in noise]),
            }
        )


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--groups", nargs="+", choices=["padded", "unseen"], default=["padded", "unseen"])
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "X has values that training did not")  # rare levels, in some folds
    groups = {
        "padded": padded_tables(options),
        "unseen": ((name, *unseen_table(name)) for name in UNSEEN if not options.tiny),
    }
    for group in options.groups:
        compare(group, groups[group], Peers(options), options.output)


if __name__ == "__main__":
    main()
