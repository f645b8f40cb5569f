"""Rates of convergence, measured by simulation."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import Memory
from scipy.special import stdtrit
from sklearn.base import clone

from spamtree.arrays import Floats
from spamtree.datasets.regression import RegressionData
from spamtree.display.summary import Summary
from spamtree.inputs.checks import check_number
from spamtree.model_selection.foreign import columns_used, name_estimators
from spamtree.model_selection.parallel import run
from spamtree.model_selection.rates import minimax_exponent

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Simulator = Callable[..., RegressionData]


@dataclass(frozen=True, eq=False, repr=False)
class RateStudy:
    """The excess risk of some estimators as the argument ``vary`` of a simulator changes.

    Attributes
    ----------
    table : a row for each estimator, value and replicate, with its risk, the noise columns that it used,
        the true ones that it missed, and the seconds of its fit.
    theory : the minimax exponent of ``vary``, ignoring logarithms; NaN if it is not known.
    """

    vary: str
    table: pd.DataFrame
    theory: float

    @property
    def exponents(self) -> pd.DataFrame:
        """For each estimator, the slope of log mean risk on log ``vary``, with a 95% interval.

        The interval is a jackknife over replicates: it covers the noise of simulation, and not the
        distance between these sizes and the limit.
        """
        import pandas as pd

        rows = {}
        for name, trials in self.table.groupby("estimator", sort=False):
            risks = trials.pivot(index="replicate", columns=self.vary, values="risk")
            slope, margin = _slope(np.log(risks.columns.to_numpy(float)), risks.to_numpy())
            rows[name] = {
                "exponent": slope,
                "low": slope - margin,
                "high": slope + margin,
                "theory": self.theory,
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("estimator")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw mean risks on log-log axes, with a line of the theoretical slope."""
        from spamtree.display.comparison import plot_rates

        return plot_rates(self, ax)

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def _summary(self) -> Summary:
        values = self.table[self.vary]
        facts = {
            self.vary: f"{values.min():,} to {values.max():,}",
            "replicates": self.table["replicate"].nunique(),
        }
        return Summary("Rate study", facts, self.exponents)


def rate_study(
    estimators: Mapping[str, Any] | Iterable[Any],
    simulator: Simulator,
    vary: str,
    values: Iterable[float],
    *,
    n_replicates: int = 10,
    n_test: int = 10_000,
    theory: float | None = None,
    cache: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
    verbose: int = 1,
) -> RateStudy:
    """Fit each estimator to ``simulator(**{vary: value}, random_state=seed)`` for each value and replicate.

    Parameters
    ----------
    simulator : one from `spamtree.datasets`, with its other arguments set by ``functools.partial``.
        A replicate has one seed, and so one truth, for all values and estimators.
    vary : such as ``"n_samples"``, ``"n_features"``, ``"n_relevant"`` or ``"n_responses"``.
    n_test : fresh rows on which the excess risk is measured.
    theory : the exponent to expect, by default the minimax one for the simulator's truth.
    cache : a folder that keeps each finished fit's result, so that an interrupted study resumes. Results
        are filed by settings and by the simulator's name, so it cannot be a lambda; empty it if code changes.
    """
    import pandas as pd

    named = name_estimators(estimators)
    values = [np.asarray(value).item() for value in values]
    if len(values) < 2 or len(set(values)) < len(values) or min(values) <= 0:
        raise ValueError(f"values must be two or more distinct positive numbers; got {values}.")
    check_number(n_replicates, "n_replicates", minimum=1, integer=True)
    check_number(random_state, "random_state", minimum=0, integer=True)
    example = simulator(**{vary: min(values)}, random_state=0)
    if not isinstance(example, RegressionData):
        raise TypeError(f"simulator gave a {type(example).__name__}; a rate study needs a RegressionData.")
    theory = _minimax_exponent(example, vary) if theory is None else theory
    seeds = np.random.SeedSequence(random_state).generate_state(n_replicates).tolist()
    keys = [
        (name, value, replicate) for replicate in range(n_replicates) for value in values for name in named
    ]
    tasks = [(clone(named[name]), simulator, {vary: value}, seeds[k], n_test) for name, value, k in keys]
    results = run(
        _cached_trial, tasks, shared=cache, n_jobs=n_jobs, verbose=verbose, description="rate study"
    )
    table = pd.DataFrame(
        [(*key, *result) for key, result in zip(keys, results, strict=True)],
        columns=["estimator", vary, "replicate", "risk", "noise_columns", "missed_columns", "seconds"],
    )
    return RateStudy(vary, table, theory)


def _cached_trial(cache: Any, task: tuple[Any, ...]) -> tuple[float, ...]:
    return Memory(cache, verbose=0).cache(_trial)(*task)


def _trial(
    estimator: Any, simulator: Simulator, setting: dict[str, float], seed: int, n_test: int
) -> tuple[float, ...]:
    data = simulator(**setting, random_state=seed)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    model = clone(estimator).set_params(**dict.fromkeys(unseeded, seed))
    began = time.perf_counter()
    model.fit(data.X, data.y)
    seconds = time.perf_counter() - began
    used = columns_used(model)
    errors = (np.nan, np.nan) if used is None else data.errors(used)
    return data.excess_risk(model, n_test, seed), *errors, seconds


def _minimax_exponent(data: RegressionData, vary: str) -> float:
    if vary == "n_samples" and data.smoothness is not None:
        return minimax_exponent(data.smoothness, int(data.support.sum()) if data.interacting else 1)
    if vary == "n_responses" or (vary == "n_relevant" and not data.interacting):
        return 1.0
    return 0.0 if vary == "n_features" else np.nan


def _slope(log_values: Floats, risks: Floats) -> tuple[float, float]:
    """The slope and the half-width of its interval, from ``risks[replicate, value]``."""
    centred = log_values - log_values.mean()
    contrast = centred / (centred @ centred)
    slope, count = float(np.log(risks.mean(axis=0)) @ contrast), len(risks)
    if count == 1:
        return slope, np.nan
    left_out = np.log((risks.sum(axis=0) - risks) / (count - 1)) @ contrast
    return slope, float(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * left_out.var()))
