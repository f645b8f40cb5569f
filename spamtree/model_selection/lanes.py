"""Paths on several subsets of the rows, advanced side by side so that all can stop at the same point."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from spamtree.model_selection.parallel import Workers
from spamtree.model_selection.protocol import PathProblem

Walk = Callable[[PathProblem], Iterator[Any]]
"""Given the whole problem, yields one reading for each point of a grid."""


def side_by_side(
    workers: Workers, walks: Sequence[Walk], points_needed: Callable[[], int], stride: int, keep: bool = True
) -> Iterator[tuple[Any, ...]]:
    """Yield every walk's reading at each point in turn, until ``points_needed()`` is 0 or the grid ends.

    Walks that stay in memory solve only what is needed. Those that must start again each round, because
    they run in other processes or ``keep`` is false, go at least ``stride`` points at a time.
    """
    lanes = [_Lane(walk) for walk in walks]
    first = 0
    while count := points_needed():
        if keep and workers.share_memory:
            readings = _resume(workers, lanes, count)
        else:
            count = max(count, stride)
            readings = workers.map(_restart, [(walk, first, count) for walk in walks])
        for point in zip(*readings, strict=True):
            yield point
            if not points_needed():
                return
        if len(readings[0]) < count:
            return
        first += count


class _Lane:
    """A walk that any thread can take further."""

    def __init__(self, walk: Walk) -> None:
        self._walk, self._lock = walk, threading.Lock()
        self._upcoming: Iterator[Any] | None = None
        self.readings: list[Any] = []

    def advance(self, problem: PathProblem, count: int) -> None:
        with self._lock:
            self._upcoming = self._upcoming or self._walk(problem)
            self.readings += islice(self._upcoming, count)


def _resume(workers: Workers, lanes: list[_Lane], count: int) -> list[list[Any]]:
    # In one step each, five lanes would leave one of two threads idle for a third of the time.
    steps = [count - count // 2, count // 2] if workers.count > 1 else [count]
    for lane in lanes:
        lane.readings = []
    tasks = [(lane, step) for step in steps if step for lane in lanes]
    workers.map(lambda problem, task: task[0].advance(problem, task[1]), tasks)
    return [lane.readings for lane in lanes]


def _restart(problem: PathProblem, task: tuple[Walk, int, int]) -> list[Any]:
    walk, first, count = task
    return list(islice(walk(problem), first, first + count))
