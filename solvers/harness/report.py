"""Tables of results."""

from __future__ import annotations

from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd


class Report:
    """Rows that are printed and saved as they come, so that a run cut short keeps what it found."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = Path(folder)
        self.rows: list[dict[str, Any]] = []

    def add(self, row: dict[str, Any] | None = None, /, **cells: Any) -> None:
        """Add a row, and write NAME.csv and NAME.md again."""
        self.rows.append({**(row or {}), **cells})
        shown = (f"{heading}: {_format(value)}" for heading, value in self.rows[-1].items())
        print(f"[{self.name}]", ", ".join(shown), flush=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.frame().to_csv(self.folder / f"{self.name}.csv", index=False)
        (self.folder / f"{self.name}.md").write_text(self.markdown(), encoding="utf-8")

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    def markdown(self) -> str:
        """The table, with three significant digits and a dash for what was not run."""
        headings = list(dict.fromkeys(heading for row in self.rows for heading in row))
        body = [[_format(row.get(heading)) for heading in headings] for row in self.rows]
        lines = [headings, ["---"] * len(headings), *body]
        return "".join(
            "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines
        )


def _format(value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral) or 999.5 <= abs(float(value)) < 1e9:
        return f"{float(value):,.0f}"
    return f"{float(value):.3g}"
