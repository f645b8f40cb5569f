"""Timing on one thread."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from statistics import median
from time import perf_counter
from typing import Any

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Timing:
    """The seconds that each run took, and what the last one returned."""

    seconds: list[float]
    result: Any

    @property
    def best(self) -> float:
        return min(self.seconds)

    @property
    def median(self) -> float:
        return median(self.seconds)


def measure(
    function: Callable[[], Any], repeats: int = 5, budget: float = 3.0, warm_up: bool = True, threads: int = 1
) -> Timing:
    """Run a function ``repeats`` times, or fewer (but at least once) when ``budget`` seconds have gone.

    The warm-up is one more run, untimed, which loads or compiles whatever is needed.
    """
    seconds: list[float] = []
    with threadpool_limits(threads):
        if warm_up:
            function()
        while not seconds or (len(seconds) < repeats and sum(seconds) < budget):
            start = perf_counter()
            result = function()
            seconds.append(perf_counter() - start)
    return Timing(seconds, result)


def ratio(numerator: float | None, denominator: float | None) -> float:
    """A quotient that is NaN when either side was not run."""
    return nan if numerator is None or not denominator else numerator / denominator
