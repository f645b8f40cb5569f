"""Checks of an estimator's arguments, whose errors name the argument, its value and what would do."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar

Choice = TypeVar("Choice")


def check_number(
    value: Any,
    name: str,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    above: float | None = None,
    below: float | None = None,
    integer: bool = False,
    allow: Collection[object] = (),
) -> Any:
    """Return a finite number within the bounds as an int or a float, or one of ``allow`` as it is.

    ``minimum`` and ``maximum`` are inclusive, ``above`` and ``below`` are not. ``allow`` lists values that
    are not numbers, such as None or ``"auto"``.
    """
    if _is_among(value, allow):
        return value
    if isinstance(value, Integral if integer else Real) and not isinstance(value, bool):
        number = float(value)
        too_low = (minimum is not None and number < minimum) or (above is not None and number <= above)
        too_high = (maximum is not None and number > maximum) or (below is not None and number >= below)
        if math.isfinite(number) and not too_low and not too_high:
            return int(number) if integer else number
    bounds = {">=": minimum, ">": above, "<=": maximum, "<": below}
    limits = " and".join(f" {sign} {bound:g}" for sign, bound in bounds.items() if bound is not None)
    others = "".join(f", or {other!r}" for other in allow)
    raise ValueError(
        f"{name} must be {'an integer' if integer else 'a finite number'}{limits}{others}; got {value!r}."
    )


def check_choice(value: Any, name: str, choices: Collection[Choice]) -> Choice:
    """Return the value if it is one of the choices."""
    if not _is_among(value, choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def _is_among(value: Any, choices: Collection[object]) -> bool:
    # An array would be compared entry by entry.
    return not getattr(value, "ndim", 0) and any(value == choice for choice in choices)
