"""Any estimators, side by side on the same folds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, log_loss, make_scorer, zero_one_loss
from sklearn.model_selection import cross_validate

from spamtree.arrays import Floats
from spamtree.display.summary import Summary
from spamtree.inputs.targets import read_classes, read_weights
from spamtree.model_selection.cross_validation import fold_shares, standard_errors
from spamtree.model_selection.foreign import columns_used, innermost, name_estimators
from spamtree.model_selection.parallel import run
from spamtree.model_selection.splits import Split, make_splits

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Held-out losses of several estimators.

    Attributes
    ----------
    table : a row for each estimator, the best first. ``difference`` is its loss less the best one's, and
        ``paired_error`` the standard error of that difference over folds. ``columns`` is the mean number in
        use (edges, for a graph; NaN if the estimator does not say), and ``seconds`` the median time of a fit.
    folds : the loss, columns and seconds of each estimator on each fold.
    """

    measure: str
    table: pd.DataFrame
    folds: pd.DataFrame

    @property
    def best(self) -> str:
        """The name of the estimator with the least loss."""
        return self.table.index[0]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each loss, with two paired standard errors of its distance from the best."""
        from spamtree.display.comparison import plot_comparison

        return plot_comparison(self, ax)

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()

    def _summary(self) -> Summary:
        return Summary(
            "Comparison", {"loss": self.measure, "folds": self.folds["fold"].nunique()}, self.table
        )


def compare(
    estimators: Mapping[str, Any] | Iterable[Any],
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    scoring: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
) -> Comparison:
    """Fit clones of scikit-learn estimators, in a list or by name, on the same folds.

    ``cv`` and ``groups`` are as in `CrossValidation`. The loss is squared error for regressors, log loss
    for classifiers (the error rate if one has no probabilities), and minus ``score`` when there is no y.
    With ``scoring``, a scikit-learn scorer or its name, it is minus that score.
    """
    named = name_estimators(estimators)
    weights = read_weights(sample_weight, X.shape[0] if hasattr(X, "shape") else len(X))
    if y is not None and len(y) != len(weights):
        raise ValueError(f"X has {len(weights)} rows but y has {len(y)}; they must match.")
    kinds = {is_classifier(estimator) for estimator in named.values()}
    if len(kinds) > 1 and scoring is None:
        raise ValueError("estimators mixes classifiers with other models; compare one kind, or give scoring.")
    if y is None and scoring is None and len({type(innermost(model)) for model in named.values()}) > 1:
        raise ValueError(
            "Without y each estimator is judged by its own score, and these measure different things. "
            "Compare settings of one class, or give scoring."
        )
    classes = read_classes(y, weights)[0].astype(np.intp) if all(kinds) else None
    splits = make_splits(cv, weights, y, classes, groups, random_state)
    if not splits:
        raise ValueError(f"X has {len(weights)} rows, too few to hold any out.")
    measure, scorer = _choose_scorer(scoring, list(named.values()), y, weights)
    data = _Data(X, y, None if sample_weight is None else weights, scorer)
    tasks = [(name, estimator, split) for name, estimator in named.items() for split in splits]
    results = run(_assess, tasks, shared=data, n_jobs=n_jobs, verbose=verbose, description="compare")
    shares = fold_shares(weights, splits)
    return _tabulate(measure, list(named), np.reshape(results, (len(named), -1, 3)), shares)


@dataclass(frozen=True, eq=False)
class _Data:
    X: Any
    y: Any
    weights: Floats | None
    scorer: Any


def _choose_scorer(scoring: Any, estimators: list[Any], y: Any, weights: Floats) -> tuple[str, Any]:
    """The loss in words, and a scorer of its negative; None stands for each estimator's own ``score``."""
    if isinstance(scoring, str):
        words = scoring.replace("_", " ")
        return words[4:] if words.startswith("neg ") else f"minus {words}", check_scoring(scoring=scoring)
    if scoring is not None or y is None:
        return "minus the score", scoring
    if not is_classifier(estimators[0]):
        return _choose_scorer("neg_mean_squared_error", estimators, y, weights)
    if not all(hasattr(estimator, "predict_proba") for estimator in estimators):
        return "error rate", make_scorer(zero_one_loss, greater_is_better=False)
    labels = read_classes(y, weights)[1]  # a fold may lack a rare class
    return "log loss", make_scorer(
        log_loss, greater_is_better=False, response_method="predict_proba", labels=labels
    )


def _assess(data: _Data, task: tuple[str, Any, Split]) -> tuple[float, float, float]:
    name, estimator, split = task
    scorer = check_scoring(estimator, data.scorer)
    weighting = {} if data.weights is None else {"sample_weight": data.weights[split[1]]}
    try:
        result = cross_validate(
            estimator,
            data.X,
            data.y,
            cv=[split],
            scoring=lambda model, *held_out: scorer(model, *held_out, **weighting),
            params=None if data.weights is None else {"sample_weight": data.weights},
            return_estimator=True,
            error_score="raise",
        )
    except Exception as error:
        error.add_note(f"This happened in compare, with the estimator {name!r}.")
        raise
    return -result["test_score"][0], _size(result["estimator"][0]), result["fit_time"][0]


def _size(model: Any) -> float:
    if hasattr(model, "adjacency_"):
        return model.adjacency_.sum() / 2
    used = columns_used(model)
    return np.nan if used is None else float(used.sum())


def _tabulate(measure: str, names: list[str], results: Floats, shares: Floats) -> Comparison:
    import pandas as pd

    losses, columns, seconds = results.transpose(2, 0, 1)
    differences = losses - losses[np.nan_to_num(losses @ shares, nan=np.inf).argmin()]
    table = pd.DataFrame(
        {
            "loss": losses @ shares,
            "standard_error": standard_errors(losses, shares),
            "difference": differences @ shares,
            "paired_error": standard_errors(differences, shares),
            "columns": columns.mean(axis=1),
            "seconds": np.median(seconds, axis=1),
        },
        index=pd.Index(names, name="estimator"),
    )
    index = pd.MultiIndex.from_product([names, range(len(shares))], names=["estimator", "fold"])
    folds = pd.DataFrame(results.reshape(-1, 3), index, ["loss", "columns", "seconds"]).reset_index()
    return Comparison(measure, table.sort_values("loss", kind="stable"), folds)
