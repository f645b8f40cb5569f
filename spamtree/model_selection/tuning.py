"""From whatever ``selection=`` was given to a chosen fit."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

from spamtree.model_selection.cross_validation import CrossValidation
from spamtree.model_selection.information import AIC, BIC, EBIC, GCV, Evidence
from spamtree.model_selection.protocol import PathProblem
from spamtree.model_selection.result import Selection
from spamtree.model_selection.scoring import Minimize
from spamtree.model_selection.search import Criterion, Search
from spamtree.model_selection.stars import StARS
from spamtree.model_selection.theory import Theory

_NAMED: dict[str, Criterion] = {
    "cv": CrossValidation(),
    "1se": CrossValidation(one_standard_error=True),
    "aic": AIC(),
    "bic": BIC(),
    "ebic": EBIC(),
    "gcv": GCV(),
    "evidence": Evidence(),
    "stars": StARS(),
    "theory": Theory(),
}


def as_criterion(selection: Any) -> Criterion:
    """Read a name, a criterion, folds as `CrossValidation` takes them, or a function of a `Point`."""
    if isinstance(selection, str):
        if selection.lower() in _NAMED:
            return _NAMED[selection.lower()]
    elif isinstance(selection, type):
        raise ValueError(f"selection={selection.__name__} is a class; call it: {selection.__name__}().")
    elif isinstance(selection, Criterion):
        return selection
    elif isinstance(selection, Integral | Iterable) or hasattr(selection, "split"):
        return CrossValidation(selection)
    elif callable(selection):
        return Minimize(selection)
    raise ValueError(
        f"selection={selection!r} is not known. Use 'auto', {', '.join(map(repr, _NAMED))}, a number of "
        "folds, a splitter, a list of splits, a criterion from spamtree.model_selection, or a function."
    )


def select(
    problem: PathProblem,
    selection: Any,
    *,
    alpha: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    build: Callable[[Any], Any] | None = None,
) -> Selection:
    """Choose among the variants and penalties of ``problem``; with ``alpha`` given, among variants alone."""
    search = Search(problem.variants, alpha, n_jobs, random_state, verbose, build)
    return as_criterion(selection).choose(problem, search)
