"""From a source to a table: learning a schema in training, and holding later tables to it."""

from __future__ import annotations

from numbers import Real

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import InputTags

from spamtree.arrays import Bools, Floats
from spamtree.inputs.gaps import find_gaps
from spamtree.inputs.levels import code_levels, learn_levels
from spamtree.inputs.names import check_columns
from spamtree.inputs.schema import UNSEEN, Column, Schema, column_name, listing
from spamtree.inputs.series import Labels, Numbers
from spamtree.inputs.sources import Source
from spamtree.inputs.table import Table


def encode_training(source: Source, weights: Floats, owner: str, tags: InputTags) -> Table:
    """Encode a training table, learning its schema from the rows of positive weight."""
    coded = {}
    for j, data in source.pending.items():
        name = column_name(source.names, j)
        if isinstance(data, Numbers):
            column, source.values[:, j] = Column(name, data.kind, time_zone=data.time_zone), data.values
        else:
            column = learn_levels(name, data, weights)
            # Only a row of weight zero can be unseen here. Any valid code will do for it.
            source.values[:, j] = np.maximum(code_levels(data, column), 0)
        if column.kind != "numeric":
            coded[j] = column
    gaps = find_gaps(source.values, source.names, weights)
    table = Table(Schema(source.names, coded, gaps, owner, tags.allow_nan, tags.sparse), source.values)
    _check_accepted(table, gaps)
    return table


def encode_like(source: Source, schema: Schema) -> tuple[Table, list[str]]:
    """Encode a table as the training table was, and describe what in it training did not see."""
    check_columns(source.names, source.values.shape[1], schema)
    values, novelties = source.values, []
    if schema.coded and not source.pending:
        values = values.toarray() if issparse(values) else values.astype(np.float64)
    for j in sorted({*schema.coded, *source.pending}):
        data = source.pending.get(j) or Numbers(values[:, j])
        values[:, j], unseen = _encode_column(data, schema[j])
        if unseen:
            novelties.append(f"unseen levels in {schema[j].name!r} ({listing(unseen)})")
    table = Table(schema, values)
    gaps = find_gaps(values, schema.given_names)
    _check_accepted(table, gaps)
    new_gaps = (gaps > schema.has_gaps).nonzero()[0]
    if len(new_gaps):
        novelties.append(f"gaps in {listing([schema[j].name for j in new_gaps])}, which had none")
    return table, novelties


def _encode_column(data: Numbers | Labels, column: Column) -> tuple[Floats, list[object]]:
    """The column's numbers, and the labels that are not among its levels."""
    if not column.levels:
        return _as_numbers(data, column), []
    labels = _as_labels(data, column)
    codes = code_levels(labels, column)
    unseen = labels.positions[codes == UNSEEN]
    return codes, [labels.labels[position] for position in np.unique(unseen)] if len(unseen) else []


def _as_numbers(data: Numbers | Labels, column: Column) -> Floats:
    if isinstance(data, Labels):
        words = [label for label in data.labels if not isinstance(label, Real) and str(label).strip()]
        if words:
            raise _changed(column, f"text, such as {words[0]!r}")
        numbers = [label if isinstance(label, Real) else np.nan for label in data.labels]
        data = Numbers(np.array([*numbers, np.nan], dtype=np.float64)[data.positions])
    same = data.kind == column.kind and (data.time_zone is None) == (column.time_zone is None)
    if not same and not np.isnan(data.values).all():  # a column of nothing but gaps has no kind
        raise _changed(column, _describe(data))
    return data.values


def _as_labels(data: Numbers | Labels, column: Column) -> Labels:
    if isinstance(data, Labels):
        return data
    distinct, positions = np.unique(data.values, return_inverse=True)
    labels = [None if np.isnan(value) else value for value in distinct.tolist()]
    if labels != [None] and not any(isinstance(level, Real) for level in column.levels):
        raise _changed(column, _describe(data))
    return Labels(positions, list(labels))


def _describe(data: Numbers | Column) -> str:
    if data.kind == "date":
        return f"dates {'without' if data.time_zone is None else 'with'} a time zone"
    return "numbers"


def _changed(column: Column, found: str) -> ValueError:
    expected = f"labels, such as {column.levels[0]!r}," if column.levels else _describe(column)
    return ValueError(
        f"Column {column.name!r} held {expected} in training, but now holds {found}. Convert it to match."
    )


def _check_accepted(table: Table, gaps: Bools) -> None:
    schema = table.schema
    if not schema.accepts_sparse and table.is_sparse:
        raise TypeError(f"{schema.owner} does not take sparse X. Pass X.toarray().")
    if not schema.accepts_gaps and gaps.any():
        names = listing([schema[j].name for j in np.flatnonzero(gaps)])
        raise ValueError(f"{schema.owner} does not take gaps, and X has NaN in {names}. Fill or drop them.")
