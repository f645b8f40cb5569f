"""The report that ``summary()`` returns."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from numbers import Integral, Real
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 60


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A title, a few facts and a table, shown as text in a terminal and as HTML in a notebook.

    Only the first 60 rows are shown; ``table`` holds them all.
    """

    title: str
    facts: dict[str, object]
    table: pd.DataFrame

    def __repr__(self) -> str:
        width = max(map(len, self.facts), default=0)
        lines = [self.title, "=" * len(self.title)]
        lines += [f"{name:<{width}}  {_format(value)}" for name, value in self.facts.items()]
        if len(self.table):
            lines += ["", *_aligned(self._shown()), self._left_out()]
        return "\n".join(lines).rstrip()

    def _repr_html_(self) -> str:
        facts = "".join(
            f"<tr>{_cell('th', name)}{_cell('td', _format(value))}</tr>" for name, value in self.facts.items()
        )
        body = f"<p><strong>{escape(self.title)}</strong></p><table>{facts}</table>"
        if len(self.table):
            shown = self._shown()
            rows = ["".join(_cell("th", name) for name in shown.columns)]
            rows += ["".join(_cell("td", _format(value)) for value in row) for row in _rows(shown)]
            body += f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table><p>{self._left_out()}</p>"
        # These classes keep MathJax 2 and 3 from typesetting a name such as $x$.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def _shown(self) -> pd.DataFrame:
        """The first rows, with the index as a column if it says anything."""
        head = self.table.head(MAX_ROWS)
        if head.index.name is None and head.index.dtype.kind == "i":
            return head
        return head.reset_index(names=[name or "" for name in head.index.names], allow_duplicates=True)

    def _left_out(self) -> str:
        count = len(self.table) - MAX_ROWS
        return f"... and {count:,} more in .table" if count > 0 else ""


def _format(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral) or 1e4 <= abs(float(value)) < 1e9:
        return f"{float(value):,.0f}"
    return f"{float(value):.4g}"


def _rows(table: pd.DataFrame) -> list[tuple[object, ...]]:
    return list(table.itertuples(index=False, name=None))


def _aligned(table: pd.DataFrame) -> list[str]:
    """The table's lines, with numbers flush right and words flush left."""
    rows = [
        [str(name) for name in table.columns],
        *([_format(value) for value in row] for row in _rows(table)),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [">" if dtype.kind in "iuf" else "<" for dtype in table.dtypes]
    template = "  ".join(f"{{:{side}{width or 1}}}" for side, width in zip(sides, widths, strict=True))
    return [template.format(*row).rstrip() for row in rows]


def _cell(tag: str, text: object) -> str:
    return f'<{tag} style="text-align: left">{escape(str(text))}</{tag}>'
