"""A whole path of fitted models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

import numpy as np
from sklearn.base import clone

from spamtree.arrays import Floats
from spamtree.model_selection.estimator import PathEstimator
from spamtree.model_selection.grid import Grid
from spamtree.model_selection.parallel import progress
from spamtree.model_selection.protocol import Fit, HasStrengths, PathProblem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Model = TypeVar("Model", bound=PathEstimator)


def fit_path(
    estimator: Model,
    X: Any,
    y: Any = None,
    *,
    n_alphas: int = 50,
    min_ratio: float | None = None,
    sample_weight: Any = None,
    **fit_arguments: Any,
) -> Path[Model]:
    """Solve at every point of a log grid that falls from the smallest ``alpha`` with an empty model.

    ``estimator`` is left as it is, and its own ``alpha`` is ignored. Any other setting that it would tune
    takes its simplest value. ``min_ratio`` is the last penalty over the first; families have a default.
    """
    grid = Grid(n_alphas=n_alphas, min_ratio=min_ratio)
    model, problem = open_problem(estimator, X, y, sample_weight, fit_arguments)
    variant = problem.variants[0]
    alphas = grid.alphas(problem, variant)[:n_alphas]
    fits = list(progress(problem.solve(alphas.tolist(), variant), model.verbose, "path", n_alphas))
    return Path(model, problem, alphas, fits)


def open_problem(
    estimator: Model, X: Any, y: Any, sample_weight: Any, fit_arguments: dict[str, Any]
) -> tuple[Model, PathProblem]:
    """A clone of ``estimator`` that has read the data, and its problem with ``alpha`` left open."""
    if not isinstance(estimator, PathEstimator):
        raise TypeError(f"estimator={estimator!r} has no path; pass a spamtree estimator that takes alpha.")
    model = clone(estimator).set_params(alpha=None)
    return model, model._problem(X, y, sample_weight, **fit_arguments)


class Path(Sequence[Model], Generic[Model]):
    """Fitted estimators at the falling penalties ``alphas``. Each is built when it is asked for."""

    def __init__(self, model: Model, problem: PathProblem, alphas: Floats, fits: list[Fit]) -> None:
        self.alphas = alphas
        self._model, self._problem, self._fits = model, problem, fits

    def __len__(self) -> int:
        return len(self._fits)

    @overload
    def __getitem__(self, index: int) -> Model: ...
    @overload
    def __getitem__(self, index: slice) -> Path[Model]: ...
    def __getitem__(self, index: int | slice) -> Model | Path[Model]:
        if isinstance(index, slice):
            return Path(self._model, self._problem, self.alphas[index], self._fits[index])
        return self._model._copy_at(self._problem, self._fits[index])

    def __repr__(self) -> str:
        return f"<Path of {len(self)} fits of {type(self._model).__name__}>"

    @property
    def table(self) -> pd.DataFrame:
        """A row for each point: ``alpha``, size, degrees of freedom, deviance, and any duality gap."""
        import pandas as pd

        columns: dict[str, Any] = {
            "alpha": self.alphas,
            "n_selected": [len(fit.selected) for fit in self._fits],
            "degrees_of_freedom": [self._problem.degrees_of_freedom(fit) for fit in self._fits],
            "deviance": [self._problem.deviance(fit) for fit in self._fits],
        }
        if gaps := [fit.duality_gap for fit in self._fits if hasattr(fit, "duality_gap")]:
            columns["duality_gap"] = gaps
        return pd.DataFrame(columns)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each column's strength against ``alpha``, or else the model's size."""
        from spamtree.display.selection import plot_sizes, plot_strengths

        problem = self._problem
        if problem.sample.y is None or not isinstance(problem, HasStrengths):
            label = "edges" if problem.sample.y is None else "columns in use"
            return plot_sizes(self.alphas, [len(fit.selected) for fit in self._fits], label, ax)
        used = np.unique(np.concatenate([fit.selected for fit in self._fits]))
        strengths = np.zeros((len(self), len(used)))
        for row, fit in zip(strengths, self._fits, strict=True):
            row[np.searchsorted(used, fit.selected)] = problem.strengths(fit)
        names = problem.sample.table.names
        return plot_strengths(self.alphas, strengths, [names[j] for j in used], ax)
