"""Tuning one setting at a time, where trying every combination would cost too much."""

from __future__ import annotations

from dataclasses import dataclass, replace

from spamtree.model_selection.protocol import PathProblem, Variant
from spamtree.model_selection.result import Selection, best_curve
from spamtree.model_selection.search import Criterion, Search


@dataclass(frozen=True)
class InTurn:
    """Applies ``criterion`` to each setting of the variants in turn, with the others at their best so far.

    For a tree that is the degree on the first scaling, and then the other scaling at that degree alone.
    """

    criterion: Criterion

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        first = search.variants[0]
        best = self.criterion.choose(problem, search.among([first]))
        for name in first:
            if others := [each for each in search.variants if _changes(best.variant, each) == [name]]:
                best = _better(best, self.criterion.choose(problem, search.among(others)))
        return best


def _changes(variant: Variant, other: Variant) -> list[str]:
    return [name for name, value in variant.items() if other.get(name) != value]


def _better(old: Selection, new: Selection) -> Selection:
    """The better of the two, with the curves of both."""
    curves = [*old.curves, *new.curves]
    winner = best_curve(curves)
    return replace(old if winner < len(old.curves) else new, curves=curves, winner=winner)
