"""What the tree and the forest share as estimators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from spamtree.arrays import Floats
from spamtree.inputs import Schema, read_table
from spamtree.model_selection import PathEstimator
from spamtree.model_selection.protocol import Variant
from spamtree.tree.description import Description
from spamtree.tree.model import Model
from spamtree.tree.problem import DyadicProblem

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class DyadicEstimator(RegressorMixin, PathEstimator):
    """Fits and predicts. Subclasses state the problem, and call ``_keep`` with its solution."""

    schema_: Schema

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table and to one response or several. ``sample_weight`` holds counts of rows."""
        return self._fit(self._problem(X, y, sample_weight))

    def predict(self, X: Any) -> Floats:
        """Predictions, with a column for each response if y had columns."""
        table = read_table(self, X)
        predictions = self._model.predict(table)
        return predictions[:, 0] if self._is_one_dimensional else predictions

    def plot_partition(
        self,
        x: str | int | None = None,
        y: str | int | None = None,
        *,
        at: Mapping[str | int, Any] | None = None,
        response: str | int = 0,
        ax: Axes | None = None,
    ) -> Axes:
        """Colour the predictions over two columns, by default the most important, and outline leaves.

        The other columns are held at their medians, or at the values that ``at`` gives them by name.
        """
        from spamtree.display.tree_partition import plot_partition

        description, schema = self._description(), self.schema_
        given = [None if column is None else schema.position(column) for column in (x, y)]
        others = [j for j in np.argsort(-self.feature_importances_, kind="stable").tolist() if j not in given]
        chosen = [others.pop(0) if j is None and others else j for j in given]
        if None in chosen or chosen[0] == chosen[1]:
            raise ValueError(f"A partition needs two different columns of X; got x={x!r} and y={y!r}.")
        columns = [(schema[j], self._column_ranges[:, j]) for j in chosen if j is not None]
        fixed = {schema.names[schema.position(column)]: value for column, value in (at or {}).items()}
        return plot_partition(description, columns, fixed, self._response(response), ax)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def _keep(self, problem: DyadicProblem, variant: Variant, model: Model, drops: Floats) -> None:
        assert problem.sample.y is not None
        self.degree_, self.scaling_ = variant["degree"], variant["scaling"]
        self.support_ = np.isin(np.arange(len(drops)), model.features.columns)
        self.feature_importances_ = drops * self.support_ / (drops @ self.support_ or 1.0)
        self.n_leaves_ = len(model.trees.sizes)
        self.response_names_ = problem.sample.response_names
        self._model, self._column_ranges = model, problem.column_ranges
        self._is_one_dimensional = problem.sample.y.ndim == 1

    def _description(self) -> Description:
        check_is_fitted(self)
        return Description(self._model, self.schema_, self.response_names_)

    def _response(self, response: str | int) -> int:
        names = self.response_names_
        if response in names:
            return names.index(str(response))
        if response not in range(len(names)):
            raise ValueError(f"response must be one of {names}, or a position among them; got {response!r}.")
        return int(response)
