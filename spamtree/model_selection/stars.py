"""StARS (Liu, Roeder and Wasserman, 2010): the least penalty at which the selection is still stable."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.inputs.checks import check_number
from spamtree.model_selection.grid import Grid
from spamtree.model_selection.information import EBIC
from spamtree.model_selection.lanes import side_by_side
from spamtree.model_selection.parallel import Workers, progress
from spamtree.model_selection.protocol import PathProblem, Variant, without_refit
from spamtree.model_selection.result import Curve, Selection
from spamtree.model_selection.search import Search, solve_down
from spamtree.model_selection.splits import subsamples

Frequencies = tuple[Ints, Floats]

# Candidates times subsamples beyond which the subsamples' problems are not all held in memory at once.
_MOST_HELD = 50_000_000


@dataclass(frozen=True, eq=False)
class StARS(Grid):
    """Lowers ``alpha`` until the mean over candidates of ``2 t (1 - t)`` reaches ``threshold``.

    Here t is the share of subsamples that select the candidate. The crossing is interpolated between
    two grid points, so the grid's spacing hardly matters. EBIC chooses the variant.

    Columns are far fewer than a graph's pairs, so the true ones pass the threshold just by entering, and a
    tree may never pass it. For a regression the crossing is therefore sought from EBIC's ``alpha`` down,
    and that ``alpha`` stands if there is none.

    Parameters
    ----------
    subsample_size : by default ``10 sqrt(n)`` rows, or ``0.8 n`` when n is at most 144.
    """

    threshold: float = 0.05
    n_subsamples: int = 20
    subsample_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number(self.n_subsamples, "n_subsamples", minimum=2, integer=True)
        check_number(self.subsample_size, "subsample_size", minimum=2, integer=True, allow=[None])
        check_number(self.threshold, "threshold", above=0, below=0.5)

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        variant, first = self._start(problem, search)
        alphas = search.alphas(self, problem, variant)
        scores, sizes, shares = self._walk(problem, without_refit(variant), alphas, first, search)
        alphas = alphas[: len(scores)]
        if len(scores) > first + 1 and scores[-1] > self.threshold:
            chosen = len(scores) - 2
            onward = (self.threshold - scores[-2]) / (scores[-1] - scores[-2])
            path = np.append(alphas[:-1], alphas[-2] * (alphas[-1] / alphas[-2]) ** onward)
            score, frequencies = self.threshold, _blend(shares[-2], shares[-1], onward)
        else:
            chosen = len(scores) - 1 if problem.sample.y is None else first
            path, score, frequencies = alphas[: chosen + 1], scores[chosen], shares[chosen]
        fit = solve_down(problem, path, variant)
        curve = Curve(variant, alphas, np.array(scores), np.array(sizes), chosen)
        return Selection("StARS", "instability", fit.alpha, score, [curve], 0, fit, frequencies)

    def _start(self, problem: PathProblem, search: Search) -> tuple[Variant, int]:
        """The variant, and the first point of its grid that may be chosen."""
        is_graph = problem.sample.y is None
        if is_graph and len(search.variants) == 1:
            return search.variants[0], 0
        pilot = EBIC(n_alphas=self.n_alphas, min_ratio=self.min_ratio).choose(problem, search)
        return pilot.variant, 0 if is_graph else pilot.curves[pilot.winner].chosen

    def _walk(
        self, problem: PathProblem, variant: Variant, alphas: Floats, first: int, search: Search
    ) -> tuple[list[float], list[float], list[Frequencies]]:
        draws = subsamples(problem.sample, self._size(problem), self.n_subsamples, search.random_state)
        walks = [partial(_supports, rows, alphas, variant) for rows in draws]
        scores: list[float] = []
        sizes: list[float] = []
        frequencies: list[Frequencies] = []

        def points_needed() -> int:
            if len(scores) <= first:
                return first + 1 - len(scores)
            return int(scores[-1] <= self.threshold and sizes[-1] < problem.n_candidates)

        keep = problem.n_candidates * self.n_subsamples <= _MOST_HELD
        with Workers(problem, search.n_jobs) as workers:
            points = side_by_side(workers, walks, points_needed, math.ceil(self.n_alphas / 6), keep)
            for supports in progress(points, search.verbose, "StARS"):
                seen, shares = _frequencies(supports)
                frequencies.append((seen, shares))
                scores.append(2 * float(np.sum(shares * (1 - shares))) / max(problem.n_candidates, 1))
                sizes.append(float(shares.sum()))
        return scores, sizes, frequencies

    def _size(self, problem: PathProblem) -> int:
        n = int(np.count_nonzero(problem.sample.weights))
        if self.subsample_size is None:
            return max(int(10 * math.sqrt(n) if n > 144 else 0.8 * n), min(n, 2))
        if self.subsample_size >= n:
            raise ValueError(f"subsample_size={self.subsample_size} must be below the {n} rows; lower it.")
        return self.subsample_size


def _supports(rows: Ints, alphas: Floats, variant: Variant, whole: PathProblem) -> Iterator[Ints]:
    return (fit.selected for fit in whole.subset(rows).solve(alphas.tolist(), variant))


def _frequencies(supports: Sequence[Ints]) -> Frequencies:
    seen, counts = np.unique(np.concatenate(supports), return_counts=True)
    return seen, counts / len(supports)


def _blend(first: Frequencies, second: Frequencies, onward: float) -> Frequencies:
    seen, places = np.unique(np.concatenate([first[0], second[0]]), return_inverse=True)
    shares = np.bincount(places, np.concatenate([(1 - onward) * first[1], onward * second[1]]), len(seen))
    return seen, np.minimum(shares, 1.0)
