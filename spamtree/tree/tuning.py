"""The default way to choose a tree's degree and scaling."""

from __future__ import annotations

from dataclasses import dataclass, replace

from spamtree.model_selection.protocol import PathProblem
from spamtree.model_selection.result import Selection, best_curve
from spamtree.model_selection.search import Criterion, Search


@dataclass(frozen=True)
class DegreeThenScaling:
    """Chooses the degree on the first scaling, then tries the other at that degree alone."""

    criterion: Criterion

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        scaling = search.variants[0]["scaling"]
        first = self.criterion.choose(
            problem, search.among(v for v in search.variants if v["scaling"] == scaling)
        )
        others = [
            v for v in search.variants if v["scaling"] != scaling and v["degree"] == first.variant["degree"]
        ]
        if not others:
            return first
        second = self.criterion.choose(problem, search.among(others))
        curves = [*first.curves, *second.curves]
        winner = best_curve(curves)
        return replace(first if winner < len(first.curves) else second, curves=curves, winner=winner)
