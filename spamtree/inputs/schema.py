"""What is remembered of a training table: each column's name and kind, and how it was turned into numbers."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from spamtree.arrays import Bools, Floats

UNSEEN = -1.0
"""The code of a level that training did not see."""

MAX_LEVELS = 5_000
"""The most levels that a factor or an ordered column may have."""

Kind = Literal["numeric", "date", "ordered", "factor"]


@dataclass(frozen=True)
class Column:
    """One input column.

    Booleans are numeric, as 0 and 1, and so are durations, in seconds. A date is held as days since 1970,
    in UTC if it has a time zone. A factor or an ordered column is held as positions in ``levels``.
    """

    name: str
    kind: Kind = "numeric"
    levels: tuple[Hashable, ...] = ()
    time_zone: str | None = None

    @property
    def is_factor(self) -> bool:
        """Whether the column has levels with no order."""
        return self.kind == "factor"

    @cached_property
    def codes(self) -> Mapping[Hashable, int]:
        """Each level's code."""
        return {level: code for code, level in enumerate(self.levels)}

    def original(self, values: ArrayLike) -> Any:
        """Numbers as the user's own values: labels (None for a gap), or ``datetime64`` in local time."""
        numbers = np.asarray(values, dtype=np.float64)
        if self.kind == "date":
            return self._dates(numbers)
        if not self.levels:
            return numbers[()]
        labels = np.fromiter([*self.levels, None], dtype=object)
        known = (numbers > -0.5) & (numbers < len(self.levels) - 0.5)
        return labels[np.where(known, np.rint(numbers), -1).astype(np.intp)]

    def _dates(self, days: Any) -> Any:
        instants = np.rint(days * 86_400_000).astype("datetime64[ms]")
        if self.time_zone is None:
            return instants
        import pandas as pd

        local = pd.DatetimeIndex(np.ravel(instants), tz="UTC").tz_convert(self.time_zone).tz_localize(None)
        return local.to_numpy().reshape(days.shape)[()]


@dataclass(frozen=True, eq=False)
class Schema(Sequence[Column]):
    """The columns of a training table. Numeric ones are made on demand, so that width costs nothing."""

    given_names: tuple[str, ...] | None
    """The user's names, or None for an array."""
    coded: Mapping[int, Column]
    """The dates, factors and ordered columns, by position."""
    has_gaps: Bools
    """Which columns had a gap in a row that counts."""
    owner: str
    """The name of the estimator, for messages."""
    accepts_gaps: bool
    accepts_sparse: bool

    def __len__(self) -> int:
        return len(self.has_gaps)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Column: ...
    @overload
    def __getitem__(self, index: slice) -> list[Column]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Column | list[Column]:
        if isinstance(index, slice):
            return [self[j] for j in range(len(self))[index]]
        j = range(len(self))[index]
        return self.coded.get(j) or Column(column_name(self.given_names, j))

    def __repr__(self) -> str:
        return f"Schema({len(self)} columns, {len(self.coded)} of them not numeric)"

    @property
    def names(self) -> tuple[str, ...]:
        """The user's names, or x0, x1, ... for an array."""
        return self.given_names or self._default_names

    @property
    def is_factor(self) -> Bools:
        """Which columns are factors."""
        mask = np.zeros(len(self), dtype=bool)
        mask[[j for j, column in self.coded.items() if column.is_factor]] = True
        return mask

    def is_unknown(self, j: int, values: Floats) -> Bools:
        """Which of a column's values are of a kind that training did not see: a new level, or a first gap."""
        return (np.isnan(values) & ~self.has_gaps[j]) | ((values == UNSEEN) & bool(self[j].levels))

    def position(self, column: str | int) -> int:
        """Where a column is, given its name or its position."""
        if isinstance(column, Integral) and -len(self) <= column < len(self):
            j = int(column) % len(self)
            if self.given_names and self._positions.get(str(column), j) != j:
                raise ValueError(
                    f"{column} could mean the column of that name or the one at that position. "
                    f"Give the name as text: {str(column)!r} or {self.names[j]!r}."
                )
            return j
        if str(column) in self._positions:
            return self._positions[str(column)]
        close = get_close_matches(str(column), self.names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(self.names)}."
        raise ValueError(f"X has no column {column!r}. {hint}")

    @cached_property
    def _default_names(self) -> tuple[str, ...]:
        return tuple(column_name(None, j) for j in range(len(self)))

    @cached_property
    def _positions(self) -> Mapping[str, int]:
        return {name: j for j, name in enumerate(self.names)}


def column_name(names: Sequence[str] | None, position: int) -> str:
    """The user's name for a column, or the one that scikit-learn would give it."""
    return f"x{position}" if names is None else names[position]


def listing(items: Sequence[object], limit: int = 5) -> str:
    """The first few items, quoted, for a message."""
    shown = ", ".join(repr(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"
