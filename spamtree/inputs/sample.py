"""Everything that a fit learns from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from spamtree.arrays import Bools, Floats, Ints
from spamtree.inputs.encoding import encode_like
from spamtree.inputs.sources import open_source
from spamtree.inputs.table import Table
from spamtree.inputs.targets import code_classes, read_exposure, read_responses, read_weights


@dataclass(frozen=True, eq=False)
class Sample:
    """A table with its responses and weights.

    ``y`` is float64 of shape (n,) or (n, p); for a classifier it holds positions in ``classes``.
    Weights are counts. Rows of weight zero stay in place and must count for nothing.
    """

    table: Table
    y: Floats | None
    weights: Floats
    classes: NDArray[Any] | None = None
    exposure: Floats | None = None
    response_names: tuple[str, ...] = ()

    @property
    def total_weight(self) -> float:
        """The number of observations that the rows stand for."""
        return float(self.weights.sum())

    def take(self, rows: slice | Ints | Bools) -> Sample:
        """Some rows, with the same schema and classes."""
        return replace(
            self,
            table=self.table.take(rows),
            y=None if self.y is None else self.y[rows],
            weights=self.weights[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
        )

    def like(self, X: Any, y: Any = None, sample_weight: Any = None, exposure: Any = None) -> Sample:
        """Other data, such as a validation set, read with this sample's schema and classes."""
        table, _ = encode_like(open_source(X), self.table.schema)
        return replace(
            self,
            table=table,
            y=self._responses_like(y, table.n_rows),
            weights=read_weights(sample_weight, table.n_rows),
            exposure=read_exposure(exposure, table.n_rows),
        )

    def _responses_like(self, y: Any, n_rows: int) -> Floats | None:
        if self.y is None:
            return None
        if self.classes is not None:
            return code_classes(y, n_rows, self.classes)
        values, names = read_responses(y, n_rows, several=True)
        count = len(self.response_names)
        if len(names) != count or (names != self.response_names and set(names) == set(self.response_names)):
            raise ValueError(
                f"y has the columns {names}, but the training responses are {self.response_names}."
            )
        return values.reshape(n_rows, *self.y.shape[1:])
