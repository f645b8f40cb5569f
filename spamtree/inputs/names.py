"""Checking that a table has the columns that training had. The wording follows scikit-learn's conventions."""

from __future__ import annotations

from spamtree.inputs.schema import Schema, listing


def check_columns(names: tuple[str, ...] | None, n_columns: int, schema: Schema) -> None:
    """Refuse a table whose columns are renamed, reordered, missing or extra."""
    if names is not None and schema.given_names is not None and names != schema.given_names:
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            f"{_differences(names, schema.given_names)}"
            "Rename them if need be, then select the training columns with X[list(model.feature_names_in_)]."
        )
    if n_columns != len(schema):
        raise ValueError(
            f"X has {n_columns} features, but {schema.owner} is expecting {len(schema)} features as input."
        )


def _differences(names: tuple[str, ...], expected: tuple[str, ...]) -> str:
    unseen, missing = sorted(set(names) - set(expected)), sorted(set(expected) - set(names))
    if unseen or missing:
        return _bullets("Feature names unseen at fit time", unseen) + _bullets(
            "Feature names seen at fit time, yet now missing", missing
        )
    moved = [name for name, other in zip(names, expected, strict=True) if name != other]
    return f"Feature names must be in the same order as they were in fit.\nOut of place: {listing(moved)}.\n"


def _bullets(heading: str, names: list[str]) -> str:
    shown = names if len(names) <= 5 else [*names[:5], "..."]
    return f"{heading}:\n" + "".join(f"- {name}\n" for name in shown) if names else ""
