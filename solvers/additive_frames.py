"""The default additive model on raw frames, beside mgcv and EBM without interactions, over five folds.

The peers take minutes a table, so their predictions and processor times are cached.
"""

from __future__ import annotations

from time import process_time

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error

from solvers.additive_speed import make_model
from solvers.harness import Peers, Report, folds, make_parser, measure, noise_columns, padded, ratio

LOSSES = {"spam": "logistic", "bikeshare": "poisson", "california": "squared"}
METRICS = {"logistic": log_loss, "poisson": mean_poisson_deviance, "squared": root_mean_squared_error}
MGCV_BASIS = {"spam": 10, "bikeshare": 20, "california": 20}
"""mgcv's default of 10 is too few for the hour of the day, or for a latitude."""


def fit_ours(X, y, X_test, loss):
    start = process_time()
    model = make_model(loss).fit(X, y)
    seconds = process_time() - start
    predictions = model.predict_proba(X_test)[:, 1] if loss == "logistic" else model.predict(X_test)
    return {"predictions": predictions, "seconds": seconds, "noise": model.support_[noise_columns(X)].sum()}


def cross_validate(fit, X, y, loss):
    """The mean over folds of the held-out loss, the seconds and the noise columns kept."""
    results = []
    for train, test in folds(len(y)):
        result = fit(X=X.iloc[train], y=y[train], X_test=X.iloc[test], loss=loss)
        if not result:
            return {}
        results.append({"loss": METRICS[loss](y[test], result.pop("predictions")), **result})
    return pd.DataFrame(results).mean().to_dict()


def compare(name, X, y, loss, peers):
    n_basis = MGCV_BASIS.get(name, 10)
    mgcv = cross_validate(
        lambda **data: peers.cached("r", "mgcv_frame.R", n_basis=n_basis, **data), X, y, loss
    )
    ebm = cross_validate(lambda **data: peers.cached("peers", "ebm_frame.py", **data), X, y, loss)
    make_model(loss).fit(X, y)  # loads or compiles the kernels
    ours = cross_validate(fit_ours, X, y, loss)
    ran = [peer for peer in (mgcv, ebm) if peer]
    return {
        "loss": ours["loss"],
        "mgcv loss": mgcv.get("loss"),
        "EBM loss": ebm.get("loss"),
        "loss / better peer's": ratio(ours["loss"], min((peer["loss"] for peer in ran), default=None)),
        "noise kept": ours["noise"],
        "s": ours["seconds"],
        "mgcv s": mgcv.get("seconds"),
        "EBM s": ebm.get("seconds"),
        "speed-up on faster peer": ratio(
            min((peer["seconds"] for peer in ran), default=None), ours["seconds"]
        ),
    }


def frame_beside_array(X, y, loss):
    """The array is what a user would make by hand: text as codes."""
    codes = {name: pd.factorize(X[name])[0] for name in X.select_dtypes(exclude="number")}
    array = X.assign(**codes).to_numpy(np.float64)
    frame_time, array_time = (
        measure(lambda data=data: make_model(loss).fit(data, y)).best for data in (X, array)
    )
    return {"frame s": frame_time, "array s": array_time, "frame / array": frame_time / array_time}


def tables(options):
    if options.tiny:
        rng = np.random.default_rng(0)
        X = pd.DataFrame(
            {"x": rng.random(100), "group": rng.choice(["a", "b"], 100), "noise_0": rng.random(100)}
        )
        yield "simulated", X, rng.poisson(np.exp(X["x"] + (X["group"] == "a"))), "poisson"
    elif options.data is None:
        print("Skipped: every table, since --data was not given")
    else:
        for count in options.noise:
            for name in options.tables:
                X, y = padded(name, options.data, count=count)
                yield name, X, np.asarray(y == "spam" if name == "spam" else y, dtype=float), LOSSES[name]


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=LOSSES, default=list(LOSSES))
    parser.add_argument("--noise", nargs="+", type=int, default=[0, 20], help="how many noise columns to add")
    parser.add_argument("--parts", nargs="+", choices=["peers", "array"], default=["peers", "array"])
    options = parser.parse_args()
    peers = Peers(options)
    accuracy, arrays = Report("additive_frames", options.output), Report("additive_arrays", options.output)
    for name, X, y, loss in tables(options):
        case = {"table": name, "noise columns": int(noise_columns(X).sum())}
        if "peers" in options.parts:
            accuracy.add(case | compare(name, X, y, loss, peers))
        if "array" in options.parts:
            arrays.add(case | frame_beside_array(X, y, loss))


if __name__ == "__main__":
    main()
