"""How often the additive models' 95% bands and intervals hold the truth, and their calibration.

Each case fits the default model to fresh draws of the standard problem, and is judged on 1,000 new rows.

bands         of the true columns that were selected; the truth is centred over the training rows
found         the share of the true columns that were selected
mean          intervals for the mean, the quantile or the probability; a missed column counts against them
observation   intervals for a new response
slope         of a logistic regression of new labels on the fitted log odds: 1 if they are calibrated
error         the mean distance between fitted and true probabilities, in ten groups by the fitted ones
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, softmax

from solvers.harness import Report, folds, load, make_parser
from spamtree import SparseAdditiveClassifier, SparseAdditiveRegressor
from spamtree.datasets import make_additive

N_TEST = 1_000
# Each class's share of the four true components.
CLASS_LOADINGS = np.array([[1, -1, 0], [0, 1, -1], [1, 0, -1], [-1, 1, 0]])


@dataclass(frozen=True)
class Case:
    """``strength`` multiplies the truth. Where there is ``noise``, its variance is about 1.74."""

    n_rows: int
    n_columns: int
    family: str = "normal"
    strength: float = 1.0
    correlation: float = 0.0
    arguments: dict = field(default_factory=dict)


CASES = {
    "100 x 20": Case(100, 20),
    "200 x 200": Case(200, 200),
    "1,000 x 100": Case(1_000, 100),
    "10,000 x 20": Case(10_000, 20),
    "noise x 3": Case(500, 50, strength=1 / 3),
    "noise / 10": Case(500, 50, strength=10),
    "correlation 0.5": Case(200, 200, correlation=0.5),
    "correlation 0.9": Case(1_000, 50, correlation=0.9),
    "increasing x1": Case(300, 20, arguments={"constraints": {0: "increasing"}}),
    "no refit": Case(300, 50, arguments={"refit": False}),
    "Huber, t noise": Case(500, 20, "t", arguments={"loss": "huber"}),
    "median, t noise": Case(500, 20, "t", arguments={"loss": "quantile"}),
    "0.9 quantile": Case(1_000, 20, arguments={"loss": "quantile", "quantile": 0.9}),
    "Poisson": Case(500, 20, "poisson", 0.25, arguments={"loss": "poisson"}),
    "Poisson, overdispersed": Case(500, 20, "overdispersed", 0.25, arguments={"loss": "poisson"}),
    "2 classes, 500 x 20": Case(500, 20, "binary", 0.6),
    "2 classes, 3,000 x 20": Case(3_000, 20, "binary", 0.6),
    "3 classes, 1,000 x 20": Case(1_000, 20, "classes", 0.4),
    "weak effects, 71 x 2,000": Case(71, 2_000, "wide"),
}
WIDE_TABLES = ("riboflavin", "eyedata")


def true_components(data, X, case):
    """The four components at X, centred over the training rows, with a last axis for the outputs."""

    def alone(rows, j):
        return data.truth(np.where(np.arange(4) == j, rows[:, :4], 0.0))

    components = case.strength * np.column_stack([alone(X, j) - alone(data.X, j).mean() for j in range(4)])
    return components[:, :, None] * (CLASS_LOADINGS if case.family == "classes" else 1)


def respond(predictor, case, rng):
    """Responses, and what the model should estimate: their mean, quantile or class probabilities."""
    count, signal = len(predictor), predictor[:, 0]
    if case.family in ("binary", "classes"):
        shares = softmax(predictor, axis=1) if case.family == "classes" else expit(predictor * [-1, 1])
        return rng.multinomial(1, shares).argmax(axis=1), shares
    if case.family in ("poisson", "overdispersed"):
        means = np.exp(1.5 + signal)
        return rng.poisson(means if case.family == "poisson" else rng.gamma(means / 2, 2)), means
    noise = stats.t(3) if case.family == "t" else stats.norm(scale=np.sqrt(1.74))
    return signal + noise.rvs(count, random_state=rng), signal + noise.ppf(
        case.arguments.get("quantile", 0.5)
    )


def covered(limits, truth):
    return (limits[0] <= truth) & (truth <= limits[1])


def calibration(fitted, true):
    """The best factor for the fitted log odds, and the mean error of the probabilities in groups."""
    logs = np.log(np.maximum(fitted, 1e-300))
    slope = minimize_scalar(lambda s: -(true * log_softmax(s * logs, axis=1)).sum(), bounds=(0, 5)).x
    groups = np.array_split(np.argsort(fitted, axis=None), 10)
    return {"slope": slope, "error": np.mean([abs((fitted - true).flat[rows].mean()) for rows in groups])}


def one_draw(case, seed):
    """The shares covered in one simulated sample."""
    if case.family == "wide":
        return one_wide_draw(case, seed)
    data = make_additive(case.n_rows, case.n_columns, correlation=case.correlation, random_state=seed)
    rng, X_new = np.random.default_rng([seed, 1]), data.draw(N_TEST, seed).X
    components = true_components(data, X_new, case)
    y, _ = respond(true_components(data, data.X, case).sum(axis=1), case, rng)
    y_new, target = respond(components.sum(axis=1), case, rng)
    is_classifier = target.ndim == 2
    model = (SparseAdditiveClassifier if is_classifier else SparseAdditiveRegressor)(**case.arguments)
    found = model.fit(data.X, y).support_[:4]
    bands = [np.atleast_3d(limit)[:, :4] for limit in model.component_bands(X_new)]
    row = {
        "bands": covered(bands, components)[:, found].mean() if found.any() else np.nan,
        "found": found.mean(),
    }
    if is_classifier:
        row["mean"] = covered(model.predict_interval(X_new), target).mean()
        return row | calibration(model.predict_proba(X_new), target)
    return row | intervals(model, X_new, target, y_new)


def one_wide_draw(case, seed):
    """Columns that follow ten hidden factors, and a response that depends a little on 100 of them."""
    rng, count = np.random.default_rng(seed), case.n_rows + N_TEST
    X = rng.normal(size=(count, 10)) @ rng.normal(size=(10, case.n_columns)) / 3
    X += rng.normal(size=X.shape)
    signal = X[:, :100] @ rng.normal(size=100)
    y, new = signal + 0.4 * signal.std() * rng.normal(size=count), slice(case.n_rows, None)
    model = SparseAdditiveRegressor().fit(X[: case.n_rows], y[: case.n_rows])
    return intervals(model, X[new], signal[new], y[new])


def intervals(model, X, target, y):
    return {
        "mean": covered(model.predict_interval(X, kind="mean"), target).mean(),
        "observation": covered(model.predict_interval(X), y).mean(),
        "refitted": float(model.refit_),
    }


def real_table(name, folder):
    """The share of held-out responses within their intervals."""
    X, y = (np.asarray(part, dtype=float) for part in load(name, folder))
    rows = []
    for train, test in folds(len(y)):
        model = SparseAdditiveRegressor().fit(X[train], y[train])
        share = covered(model.predict_interval(X[test]), y[test]).mean()
        rows.append({"observation": share, "refitted": float(model.refit_)})
    return pd.DataFrame(rows).mean()


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=[*CASES, *WIDE_TABLES], default=[*CASES, *WIDE_TABLES])
    parser.add_argument("--seeds", type=int, default=50)
    options = parser.parse_args()
    if options.tiny:
        options.cases, options.seeds = ["100 x 20"], 2
    report = Report("additive_coverage", options.output)
    for name in options.cases:
        if name in CASES:
            draws = pd.DataFrame([one_draw(CASES[name], seed) for seed in range(options.seeds)])
            report.add({"case": name, **draws.mean()})
        elif options.data is not None:
            report.add({"case": name, **real_table(name, options.data)})


if __name__ == "__main__":
    main()
