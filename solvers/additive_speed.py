"""The speed of the additive models from raw X, on one thread.

paths    50 points and 10 functions a column beside adelie, with rho = 0 and with rho = 0.03 alpha
losses   the same for the classifier and the Poisson loss
default  the default fit beside adelie's 5-fold cross-validation, and the default classifier
long     the default fit of 1,000,000 x 100: its memory, and its time beside 100 rounds of LightGBM

adelie runs at its default tolerance, and spamtree is asked for the worst duality gap that adelie reached.
A case is ROWSxCOLUMNS, ROWSxCOLUMNS@CORRELATION, or tecator.
"""

from __future__ import annotations

import tracemalloc
from functools import partial

import numpy as np
from scipy.special import expit

import spamtree
from solvers.additive_certificate import worst_gap
from solvers.harness import Peers, Report, load, make_parser, measure, ratio
from spamtree.datasets import make_additive
from spamtree.model_selection import fit_path

N_BASIS = 10
SIZES = ["200x200", "1000x1000", "10000x200", "500x10000"]
CORRELATED = [f"{size}@{correlation}" for size in SIZES[:3] for correlation in (0.5, 0.9)]
CASES = {
    "paths": [*SIZES, "100000x200", *CORRELATED, "tecator"],
    "losses": SIZES,
    "default": [*SIZES, "100000x200"],
    "long": ["1000000x100"],
}


def problem(case, folder, loss="squared"):
    """X, y, and how far down the path goes."""
    if case == "tecator":
        X, y = (np.array(part, order="C") for part in load(case, folder))
        return X, y, 0.01
    size, _, correlation = case.partition("@")
    data = make_additive(*map(int, size.split("x")), correlation=float(correlation or 0))
    y, signal, rng = data.y, data.truth(data.X), np.random.default_rng(1)
    if loss == "logistic":
        y = rng.binomial(1, expit(signal - signal.mean()))
    elif loss == "poisson":
        y = rng.poisson(np.exp(signal / 4))
    return data.X, y.astype(float), 0.05 if len(y) < data.X.shape[1] else 0.01


def make_model(loss="squared", **settings):
    if loss == "logistic":
        return spamtree.SparseAdditiveClassifier(**settings)
    return spamtree.SparseAdditiveRegressor(**settings, **{"loss": loss} if loss == "poisson" else {})


def compare_paths(case, options, run_peer, loss="squared"):
    X, y, min_ratio = problem(case, options.data, loss)
    adelie = run_peer("adelie", "adelie_additive.py", X=X, y=y, task="path", min_ratio=min_ratio, loss=loss)

    def time_path(**settings):
        model = make_model(loss, n_basis=N_BASIS, scaling="range", **settings)
        return measure(partial(fit_path, model, X, y, n_alphas=50, min_ratio=min_ratio), options.repeats)

    for rho_ratio in options.rho_ratios if loss == "squared" else [0]:
        penalty = {"rho_ratio": rho_ratio} if rho_ratio else {"rho": 0}
        at_default = time_path(**penalty)
        ours = time_path(**penalty, tol=adelie["gap"]) if adelie else at_default
        yield {
            "loss": loss,
            "rho / alpha": rho_ratio,
            **times(ours.best, "adelie", adelie),
            "gap": None if options.no_gap else worst_gap(ours.result, X, y, loss, N_BASIS, rho_ratio),
            "adelie gap": adelie.get("gap"),
            "s at default tol": at_default.best,
        }


def compare_losses(case, options, run_peer):
    for loss in options.losses:
        yield from compare_paths(case, options, run_peer, loss)


def compare_default(case, options, run_peer):
    X, y, min_ratio = problem(case, options.data)
    adelie = run_peer("adelie", "adelie_additive.py", X=X, y=y, task="cross-validation", min_ratio=min_ratio)
    seconds = measure(partial(make_model().fit, X, y), options.repeats).best
    row = times(seconds, "adelie", adelie)
    if "logistic" in options.losses:
        _, classes, _ = problem(case, options.data, "logistic")
        classifier = measure(partial(make_model("logistic").fit, X, classes), options.repeats).best
        row["classifier / regressor"] = classifier / seconds
    yield row


def compare_long(case, options, run_peer):
    X, y, _ = problem(case, options.data)
    lightgbm = run_peer("peers", "lightgbm_rounds.py", X=X, y=y)
    make_model().fit(X[:50_000], y[:50_000])  # so that loading the kernels is not counted
    tracemalloc.start()  # which sees NumPy's and numba's arrays
    make_model().fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    seconds = measure(partial(make_model().fit, X, y), options.repeats, warm_up=False).best
    yield times(seconds, "LightGBM", lightgbm) | {
        "peak MB beyond X": peak / 1e6,
        "share of X": peak / X.nbytes,
    }


def times(seconds, name, peer):
    return {"s": seconds, f"{name} s": peer.get("seconds"), "speed-up": ratio(peer.get("seconds"), seconds)}


PARTS = {"paths": compare_paths, "losses": compare_losses, "default": compare_default, "long": compare_long}


def main():
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--cases", nargs="+", help="by default, each part's own")
    add("--rho-ratios", nargs="+", type=float, default=[0, 0.03])
    add("--losses", nargs="*", choices=["logistic", "poisson"], default=["logistic", "poisson"])
    add("--repeats", type=int, default=5, help="of spamtree's runs; the best counts")
    add("--no-gap", action="store_true", help="skip the slow check of spamtree's gaps")
    add("--reuse", action="store_true", help="keep the peers' times, and use those kept before")
    options = parser.parse_args()
    peers = Peers(options)
    run_peer = peers.cached if options.reuse or options.only_ours else peers.run
    for part in options.parts:
        report = Report(f"additive_speed_{part}", options.output)
        for case in ["100x8"] if options.tiny else options.cases or CASES[part]:
            if case == "tecator" and options.data is None:
                print("Skipped: tecator, since --data was not given")
                continue
            for row in PARTS[part](case, options, run_peer):
                report.add({"case": case} | row)


if __name__ == "__main__":
    main()
