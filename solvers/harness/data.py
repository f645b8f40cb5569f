"""The real tables, read from a folder of CSV files. docs/benchmarks/data.md says where each comes from."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

PADDED = ("boston", "concrete", "energy", "airfoil", "space_ga")
"""The tables that are padded with noise columns."""

# Each table's responses, the usual one first.
_RESPONSES = {
    "airfoil": ["Pressure"],
    "bikeshare": ["bikers"],
    "boston": ["medv"],
    "california": ["median_house_value"],
    "concrete": ["compressive_strength"],
    "energy": ["heating_load", "cooling_load"],
    "eyedata": ["trim32"],
    "ldpe": ["Mw_inverse", "Mn_inverse", "LCB", "SCB", "VNL", "VND"],
    "riboflavin": ["y"],
    "space_ga": ["ln_votes_pop"],
    "spam": ["type"],
    "tecator": ["fat", "water", "protein"],
}
_LEAKS = {"bikeshare": ["casual", "registered"]}


def read(name: str, folder: Path) -> pd.DataFrame:
    """A file as it is."""
    return pd.read_csv(Path(folder) / f"{name}.csv")


def load(name: str, folder: Path, several: bool = False) -> tuple[pd.DataFrame, Any]:
    """The raw frame X, and the usual response as a series or ``several`` as a frame. ldpe's are logged."""
    table, responses = read(name, folder), _RESPONSES[name]
    y = table[responses] if several else table[responses[0]]
    return table.drop(columns=responses + _LEAKS.get(name, [])), np.log(y) if name == "ldpe" else y


def padded(name: str, folder: Path, several: bool = False, count: int = 50) -> tuple[pd.DataFrame, Any]:
    """As ``load``, with uniform noise as the last ``count`` columns."""
    X, y = load(name, folder, several)
    noise = np.random.default_rng(0).random((len(X), count))
    return X.join(pd.DataFrame(noise, columns=[f"noise_{k}" for k in range(count)])), y


def noise_columns(X: pd.DataFrame) -> Any:
    """A mask of the columns that ``padded`` added."""
    return np.asarray(X.columns.str.startswith("noise_"))


def folds(n_rows: int) -> list[tuple[Any, Any]]:
    """The training and test rows of the five folds that every comparison uses."""
    return list(KFold(5, shuffle=True, random_state=0).split(np.arange(n_rows)))


def stock_returns(folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Daily log returns, and each stock's sector."""
    returns = np.log(read("stock_prices", folder)).diff().iloc[1:]
    return returns, read("stock_info", folder)["sector"]
