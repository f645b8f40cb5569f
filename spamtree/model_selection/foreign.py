"""What can be read from any scikit-learn estimator, ours or not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from spamtree.arrays import Bools


def name_estimators(estimators: Any) -> dict[str, Any]:
    """Estimators by name. In a list each goes by its class, and namesakes are numbered."""
    if isinstance(estimators, Mapping):
        named = {str(name): estimator for name, estimator in estimators.items()}
    else:
        listed = [estimators] if hasattr(estimators, "fit") else list(estimators)
        names = [type(innermost(estimator)).__name__ for estimator in listed]
        counts = Counter(names)
        names = [
            f"{name} {names[: i + 1].count(name)}" if counts[name] > 1 else name
            for i, name in enumerate(names)
        ]
        named = dict(zip(names, listed, strict=True))
    if not named or not all(
        hasattr(model, "fit") and not isinstance(model, type) for model in named.values()
    ):
        raise ValueError(f"estimators must be a list or a dict of estimator instances; got {estimators!r}.")
    return named


def columns_used(model: Any) -> Bools | None:
    """A mask of the input columns that a fitted model uses, or None if it does not say."""
    inner = innermost(model)
    n_columns = getattr(model, "n_features_in_", None)
    for attribute in ("support_", "feature_importances_", "coef_"):
        values = np.atleast_2d(getattr(inner, attribute, []))
        # A support vector machine's support_ lists rows, and a pipeline may have changed the columns.
        if values.shape[1] == n_columns and (attribute != "support_" or values.dtype == bool):
            return np.count_nonzero(values, axis=0) > 0
    return None


def innermost(model: Any) -> Any:
    """The estimator at the end of any pipelines and fitted searches."""
    if isinstance(model, Pipeline):
        return innermost(model[-1])
    return innermost(model.best_estimator_) if hasattr(model, "best_estimator_") else model
