"""Which labels become a factor's levels, and the text columns that must not become factors at all."""

from __future__ import annotations

import re
from collections.abc import Hashable
from numbers import Real

import numpy as np

from spamtree.arrays import Floats
from spamtree.inputs.schema import MAX_LEVELS, UNSEEN, Column
from spamtree.inputs.series import Labels

FEW_LEVELS = 10
"""Up to this many labels are taken as categories even if each is a whole number, or occurs only once."""

_WHOLE = re.compile(r"[+-]?\d+")
_NUMBER = re.compile(
    r"[(+\-\u2212]?[$€£¥]?\s?[+\-\u2212]?[.,]?\d[\d.,'\u2019\s]*([eE][+-]?\d+)?\s?[%$€£¥]?[)\-]?"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""( \d{{4}} [-/.] \d\d? [-/.] \d\d?                    # 2024-01-31
         | \d\d? [-/.] \d\d? [-/.] \d{{2,4}}                  # 31/01/2024
         | \d\d? [-/.\s]+ {_MONTH} [-/,\s]+ \d{{2,4}}         # 31 Jan 2024
         | {_MONTH} \s \d\d? ,? \s \d{{4}}                    # January 31, 2024
         ) ( [T,\s]+ \d\d?:\d\d .* )?""",
    re.IGNORECASE | re.VERBOSE,
)


def learn_levels(name: str, data: Labels, weights: Floats) -> Column:
    """The factor or ordered column that these labels make.

    Its levels are the labels in rows that count. Unordered ones are sorted, so that neither the order of the
    rows nor the way that the categories were declared can change a fit.
    """
    counted = data.positions[weights > 0]
    rows = np.bincount(counted[counted >= 0], minlength=len(data.labels))
    tidied = (_tidy(data.labels[position]) for position in np.flatnonzero(rows))
    levels = [label for label in dict.fromkeys(tidied) if label is not None]
    if not levels:
        return Column(name)
    if data.declared == "text":
        _refuse_disguised(name, levels)
    if data.declared != "ordered":
        _refuse_identifiers(name, levels, int(rows.sum()), data.declared, weights)
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
            "Merge its rare levels or drop it."
        )
    if data.declared == "ordered":
        return Column(name, "ordered", tuple(levels))
    return Column(name, "factor", tuple(sorted(levels, key=_rank)))


def code_levels(data: Labels, column: Column) -> Floats:
    """Each row's code among the column's levels, matched by label."""
    tidied = map(_tidy, data.labels)
    codes = [np.nan if label is None else column.codes.get(label, UNSEEN) for label in tidied]
    return np.array([*codes, np.nan])[data.positions]


def _tidy(label: Hashable) -> Hashable:
    """Padding is no part of a label, and a blank cell is a gap."""
    return (label.strip() or None) if isinstance(label, str) else label


def _rank(label: Hashable) -> tuple[bool, float, str]:
    return (False, float(label), "") if isinstance(label, Real) else (True, 0.0, str(label))


def _refuse_disguised(name: str, levels: list[Hashable]) -> None:
    """Refuse numbers and dates that were read as text: as a factor they would lose their order."""
    texts = [str(level) for level in levels[:1000]]
    remedy = "If these really are categories, give the column a categorical type."
    dates = [text for text in texts if _DATE.fullmatch(text)]
    if 2 * len(dates) > len(texts):
        raise ValueError(
            f"Column {name!r} holds dates as text, such as {dates[0]!r}. Convert it, for example with "
            f"pandas.to_datetime and a format. {remedy}"
        )
    numbers = [text for text in texts if _NUMBER.fullmatch(text)]
    fractions = [text for text in numbers if not _WHOLE.fullmatch(text)]
    if 2 * len(numbers) > len(texts) and (fractions or len(numbers) > FEW_LEVELS):
        words = [text for text in texts if not _NUMBER.fullmatch(text)]
        beside = f" beside {words[0]!r}" if words else ""
        raise ValueError(
            f"Column {name!r} holds numbers as text, such as {(fractions or numbers)[0]!r}{beside}. Convert "
            f"it, for example with the decimal, thousands or na_values option of pandas.read_csv. {remedy}"
        )


def _refuse_identifiers(
    name: str, levels: list[Hashable], n_rows: int, declared: str, weights: Floats
) -> None:
    # A categorical type is the user's word that this is a factor, so it is doubted only if no level repeats.
    too_many = (
        2 * len(levels) > n_rows if declared == "text" else len(levels) == n_rows and weights.max() <= 1
    )
    if too_many and len(levels) > FEW_LEVELS:
        remedy = ", or give it a categorical type if it really is a factor" if declared == "text" else ""
        raise ValueError(
            f"Column {name!r} looks like an identifier: it has {len(levels):,} different values in "
            f"{n_rows:,} rows, such as {levels[0]!r:.60}. Drop it{remedy}."
        )
