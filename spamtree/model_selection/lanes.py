"""Paths on several subsets of the rows, advanced side by side so that all can stop at the same point."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from spamtree.model_selection.parallel import Workers
from spamtree.model_selection.protocol import PathProblem

Walk = Callable[[PathProblem], Iterator[Any]]
"""Given the whole problem, yields one reading for each point of a grid."""


class Lane:
    """A walk that resumes where it stopped. A copy in another process starts again and skips ahead."""

    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        self._readings: Iterator[Any] | None = None

    def read(self, problem: PathProblem, first: int, count: int, keep: bool) -> list[Any]:
        readings = self._readings or islice(self._walk(problem), first, None)
        self._readings = readings if keep else None
        return list(islice(readings, count))


def side_by_side(
    workers: Workers, walks: Sequence[Walk], points_needed: Callable[[], int], stride: int, keep: bool = True
) -> Iterator[tuple[Any, ...]]:
    """Yield every walk's reading at each point in turn, until ``points_needed()`` is 0 or the grid ends.

    Walks that stay in memory solve only what is needed. Those that must start again each round, because
    they run in other processes or ``keep`` is false, go at least ``stride`` points at a time.
    """
    lanes = [Lane(walk) for walk in walks]
    keep = keep and workers.share_memory
    first = 0
    while needed := points_needed():
        count = needed if keep else max(needed, stride)
        readings = workers.map(_read, [(lane, first, count, keep) for lane in lanes])
        for point in zip(*readings, strict=True):
            yield point
            if not points_needed():
                return
        if len(readings[0]) < count:
            return
        first += count


def _read(problem: PathProblem, task: tuple[Lane, int, int, bool]) -> list[Any]:
    lane, first, count, keep = task
    return lane.read(problem, first, count, keep)
