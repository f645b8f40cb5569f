"""The accuracy of the default additive model.

simulated  excess test error on the standard problem, beside mgcv told the true columns, and group MCP
padded     real tables with 50 noise columns, beside adelie on splines
wide       riboflavin and eyedata, beside LassoCV on standardised columns

The peers' results are cached.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.linear_model import LassoCV
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import spamtree
from solvers.harness import PADDED, Peers, Report, folds, load, make_parser, noise_columns, padded, ratio
from spamtree.datasets import make_additive

SIZES = ["200x200", "1000x1000", "10000x200", "500x10000"]
WIDE = ("riboflavin", "eyedata")
MCP_ENTRIES = 200 * 200
"""Beyond this size, group MCP takes half a minute or more a seed."""


def fit_ours(X, y, X_test):
    model = spamtree.SparseAdditiveRegressor().fit(X, y)
    return {"predictions": model.predict(X_test), "support": model.support_}


def fit_lasso(X, y, X_test):
    model = make_pipeline(StandardScaler(), LassoCV(max_iter=10_000)).fit(X, y)
    return {"predictions": model.predict(X_test), "support": model[-1].coef_ != 0}


def one_seed(n_rows, n_columns, seed, peers):
    data = make_additive(n_rows, n_columns, random_state=seed)
    X, y, X_test, true = data.X, data.y, data.draw(2000).X, data.support
    results = {"oracle": peers.cached("r", "mgcv_oracle.R", X=X[:, true], y=y, X_test=X_test[:, true])}
    if X.size <= MCP_ENTRIES:
        results["MCP"] = peers.cached("r", "grpreg_mcp.R", X=X, y=y, X_test=X_test)
    results["ours"] = fit_ours(X, y, X_test)
    signal = data.truth(X_test)
    row = {name: np.mean((fit["predictions"] - signal) ** 2) for name, fit in results.items() if fit}
    row["noise kept"], row["true missed"] = data.errors(results["ours"]["support"])
    return row


def simulated(options, peers):
    report = Report("additive_simulated", options.output)
    for size in options.sizes:
        n_rows, n_columns = map(int, size.split("x"))
        means = pd.DataFrame(
            [one_seed(n_rows, n_columns, seed, peers) for seed in range(options.seeds)]
        ).mean()
        ratios = {f"ours / {peer}": ratio(means["ours"], means.get(peer)) for peer in ("oracle", "MCP")}
        report.add({"size": size, "seeds": options.seeds, **means, **ratios})


def cross_validate(fit, X, y):
    """The mean RMSE over the folds, and the share of folds that keep each column."""
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    errors, supports = [], []
    for train, test in folds(len(y)):
        result = fit(X=X[train], y=y[train], X_test=X[test])
        if not result:
            return None, np.full(X.shape[1], np.nan)
        errors.append(root_mean_squared_error(y[test], result["predictions"]))
        supports.append(result["support"])
    return np.mean(errors), np.mean(supports, axis=0)


def beside(peer, fit_peer, X, y, counted, heading):
    (theirs, they_keep), (ours, we_keep) = (cross_validate(fit, X, y) for fit in (fit_peer, fit_ours))
    errors = {"RMSE": ours, f"{peer} RMSE": theirs, "ratio": ratio(ours, theirs)}
    return errors | {heading: we_keep[counted].sum(), f"{peer} {heading}": they_keep[counted].sum()}


def padded_tables(options, peers):
    def fit_adelie(**data):
        return peers.cached("adelie", "adelie_splines.py", **data)

    report = Report("additive_padded", options.output)
    for name in (name for name in options.tables if name in PADDED):
        X, y = padded(name, options.data)
        report.add({"table": name} | beside("adelie", fit_adelie, X, y, noise_columns(X), "noise kept"))


def wide_tables(options, _):
    report = Report("additive_wide", options.output)
    lasso = Memory(options.output / "cache", verbose=0).cache(fit_lasso)
    for name in (name for name in options.tables if name in WIDE):
        X, y = load(name, options.data)
        report.add({"table": name} | beside("LassoCV", lasso, X, y, slice(None), "columns kept"))


PARTS = {"simulated": simulated, "padded": padded_tables, "wide": wide_tables}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="ROWSxCOLUMNS")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--tables", nargs="+", choices=PADDED + WIDE, default=PADDED + WIDE)
    options = parser.parse_args()
    if options.tiny:
        options.sizes, options.seeds, options.tables = ["100x8"], 1, ["boston"]
    peers = Peers(options)
    for part in options.parts:
        if part == "simulated" or options.data is not None:
            PARTS[part](options, peers)
        else:
            print(f"Skipped: the {part} tables, since --data was not given")


if __name__ == "__main__":
    main()
