"""Options that may differ from column to column."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from spamtree.inputs.sources import is_pandas
from spamtree.inputs.table import Table


def per_column(option: Any, table: Table, default: Any, name: str) -> list[Any]:
    """One value for each column of the table.

    The option is one value for all, a sequence with a value for each, or a mapping (or pandas series) from
    names or positions. None, and a column that a mapping leaves out, take ``default``.
    """
    if isinstance(option, Mapping) or is_pandas(option):
        values = [default] * table.n_columns
        for column, value in option.items():
            try:
                values[table.position(column)] = value
            except ValueError as error:
                raise ValueError(f"In {name}: {error}") from None
        return values
    if isinstance(option, str) or not hasattr(option, "__len__"):
        return [default if option is None else option] * table.n_columns
    if len(option) != table.n_columns:
        raise ValueError(
            f"{name} has {len(option)} entries, but X has {table.n_columns} columns. "
            "Give one for each column, or a dict by column name."
        )
    return list(option)
