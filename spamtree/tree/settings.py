"""The estimators' arguments, checked, with every "auto" that does not need tuning resolved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from spamtree.arrays import Floats
from spamtree.inputs import Sample, per_column
from spamtree.inputs.checks import check_choice, check_number
from spamtree.tree.grid import MAX_LEVEL, SCALINGS
from spamtree.tree.polynomials import max_active

MAX_DEGREE = 10
_AUTO_LEVEL = 12
_AUTO_SPLIT = 10
_AUTO_SPLIT_SHARE = 1 / 2000


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """What trees and forests share. ``degrees`` and ``scalings`` list the values to tune among."""

    degrees: tuple[int, ...]
    scalings: tuple[str, ...]
    max_level: int
    min_samples_split: float
    penalty_weights: Floats
    seed: int
    n_jobs: int | None
    verbose: int


def shared_settings(
    estimator: Any, sample: Sample, auto_degrees: tuple[int, ...], auto_level: int = _AUTO_LEVEL
) -> dict[str, Any]:
    """The fields of `Settings`, from an estimator's arguments."""
    auto = ["auto"]
    degree = check_number(estimator.degree, "degree", minimum=0, maximum=MAX_DEGREE, integer=True, allow=auto)
    scaling = check_choice(estimator.scaling, "scaling", ["auto", *SCALINGS])
    level = check_number(
        estimator.max_level, "max_level", minimum=0, maximum=MAX_LEVEL, integer=True, allow=auto
    )
    least = check_number(estimator.min_samples_split, "min_samples_split", minimum=1, allow=auto)
    if least == "auto":
        least = max(_AUTO_SPLIT, _AUTO_SPLIT_SHARE * sample.total_weight)
    if level == 0:  # nothing is split, but columns are still ranked on a grid before they are added
        level, least = auto_level, np.inf
    weights = _penalty_weights(estimator.penalty_weights, sample)
    return {
        "degrees": _degrees_that_hold(auto_degrees if degree == "auto" else (degree,), weights, sample),
        "scalings": SCALINGS if scaling == "auto" else (scaling,),
        "max_level": auto_level if level == "auto" else level,
        "min_samples_split": least,
        "penalty_weights": weights,
        "seed": int(check_random_state(estimator.random_state).randint(2**31 - 1)),
        "n_jobs": estimator.n_jobs,
        "verbose": estimator.verbose,
    }


def _penalty_weights(option: Any, sample: Sample) -> Floats:
    if option is None:
        return np.ones(sample.table.n_columns)
    weights = per_column(option, sample.table, 1.0, "penalty_weights")
    return np.array([check_number(weight, "Each of penalty_weights", minimum=0) for weight in weights])


def _degrees_that_hold(degrees: tuple[int, ...], weights: Floats, sample: Sample) -> tuple[int, ...]:
    """Those at which a leaf has room for the forced columns, and if there is a choice, uses them."""
    schema = sample.table.schema
    n_forced = int((1 + (schema.has_gaps & ~schema.is_factor))[weights == 0].sum())
    if n_forced and len(degrees) > 1:
        degrees = tuple(degree for degree in degrees if degree > 0)
    if n_forced > max_active(degrees[0]):
        raise ValueError(
            f"penalty_weights forces in {n_forced} columns, but a leaf of degree {degrees[0]} holds "
            f"{max_active(degrees[0])} at most. Lower degree, or force in fewer columns."
        )
    return tuple(degree for degree in degrees if n_forced <= max_active(degree))
