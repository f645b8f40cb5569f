"""Named values passed between processes as files that Python and R both read (see peers/exchange.R).

NAME.bin holds doubles: the number of dimensions, the shape, then the entries in column order.
NAME.txt is a string, and NAME.csv a data frame.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def serve(function: Callable[..., Mapping[str, Any]]) -> None:
    """In a peer's script: call the function with the inputs as keywords, and send back what it returns."""
    inputs, outputs = map(Path, sys.argv[1:])
    write_values(outputs, function(**read_values(inputs)))


def write_values(folder: Path, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, pd.DataFrame):
            value.to_csv(folder / f"{name}.csv", index=False)
        elif isinstance(value, str):
            (folder / f"{name}.txt").write_text(value, encoding="utf-8")
        else:
            array = np.asarray(value, dtype=np.float64)
            with open(folder / f"{name}.bin", "wb") as file:
                np.array([array.ndim, *array.shape], dtype=np.float64).tofile(file)
                array.ravel(order="F").tofile(file)


def read_values(folder: Path) -> dict[str, Any]:
    """Arrays come as float64 in column order; a single number comes as an int if it is whole."""
    readers = {
        ".csv": pd.read_csv,
        ".txt": lambda path: path.read_text(encoding="utf-8"),
        ".bin": _read_numbers,
    }
    return {path.stem: readers[path.suffix](path) for path in folder.iterdir()}


def _read_numbers(path: Path) -> Any:
    stored = np.fromfile(path)
    start = 1 + int(stored[0])
    if start == 1:
        return int(stored[1]) if stored[1].is_integer() else float(stored[1])
    return stored[start:].reshape(stored[1:start].astype(int), order="F")
