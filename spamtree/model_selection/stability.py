"""Stability selection (Meinshausen and Buehlmann, 2010), on complementary halves of the rows."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from spamtree.arrays import Bools, Floats, Ints
from spamtree.inputs.checks import check_number
from spamtree.model_selection.estimator import PathEstimator
from spamtree.model_selection.grid import Grid, start
from spamtree.model_selection.parallel import run
from spamtree.model_selection.path import open_problem
from spamtree.model_selection.protocol import HasStrengths, PathProblem, Variant, without_refit
from spamtree.model_selection.search import solve_down
from spamtree.model_selection.splits import complementary_halves

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Stability:
    """How often each column was among the first ``max_selected`` to enter a half-sample's path.

    Attributes
    ----------
    bound : on the expected number of noise columns in ``support``. It assumes that noise columns are
        exchangeable, and that the path is no worse than guessing.
    """

    names: tuple[str, ...] = field(repr=False)
    frequencies: Floats = field(repr=False)
    threshold: float
    max_selected: int
    bound: float

    @property
    def support(self) -> Bools:
        """A mask of the columns whose frequency reaches the threshold."""
        return self.frequencies >= self.threshold

    @property
    def selected(self) -> list[str]:
        """The names of those columns."""
        return [self.names[j] for j in np.flatnonzero(self.support)]

    @property
    def table(self) -> pd.DataFrame:
        """Each column's frequency, the most stable first."""
        import pandas as pd

        columns = {"frequency": self.frequencies, "selected": self.support}
        table = pd.DataFrame(columns, index=pd.Index(self.names, name="column"))
        return table.sort_values("frequency", ascending=False, kind="stable")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the highest frequencies beside the threshold."""
        from spamtree.display.selection import plot_stability

        return plot_stability(self, ax)


def stability_selection(
    estimator: PathEstimator,
    X: Any,
    y: Any,
    *,
    threshold: float = 0.75,
    expected_false: float = 1.0,
    max_selected: int | None = None,
    n_pairs: int = 50,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    **fit_arguments: Any,
) -> Stability:
    """Keep the columns that enter the path early in at least ``threshold`` of ``2 n_pairs`` half-samples.

    If each half contributes at most q of the d columns, the expected number of false selections is at
    most ``q^2 / ((2 threshold - 1) d)``. By default q is the largest that holds this to ``expected_false``;
    ``max_selected`` sets it directly, and should exceed the number of columns that matter. Columns that
    the estimator forces in count towards neither q nor d. Any other open setting, such as a degree, is
    tuned once, on all the rows.
    """
    check_number(threshold, "threshold", above=0.5, maximum=1)
    check_number(expected_false, "expected_false", above=0)
    check_number(max_selected, "max_selected", minimum=1, integer=True, allow=[None])
    check_number(n_pairs, "n_pairs", minimum=1, integer=True)
    model, problem = open_problem(estimator, X, y, sample_weight, fit_arguments)
    if problem.sample.y is None:
        raise ValueError(
            "Stability selection is for columns. For a graph's edges, fit with selection='stars'."
        )
    if np.count_nonzero(problem.sample.weights) < 4:
        raise ValueError("Stability selection needs at least 4 rows, so that each half can be fitted.")
    # The simplest variant may miss effects, as constant leaves miss a symmetric one.
    tuned = model._tune(problem)
    variant = without_refit(tuned.variant)
    n_forced = len(solve_down(problem, np.array([2 * start(problem, variant)]), variant).selected)
    scale = (2 * threshold - 1) * max(problem.n_candidates - n_forced, 1)
    q = max_selected or max(int(math.sqrt(expected_false * scale)), 1)
    if max_selected is None and q < (n_wanted := len(tuned.fit.selected) - n_forced):
        warnings.warn(
            f"With {problem.n_candidates} columns, expected_false={expected_false} lets a half-sample "
            f"pick only {q}, but the tuned model uses {n_wanted}. If more may matter, set max_selected.",
            stacklevel=2,
        )
    halves = complementary_halves(problem.sample, n_pairs, random_state)
    entrants = partial(_first_entrants, q + n_forced, variant)
    chosen = run(entrants, halves, shared=problem, n_jobs=n_jobs, verbose=verbose, description="half-samples")
    frequencies = np.bincount(np.concatenate(chosen), minlength=problem.n_candidates) / len(halves)
    return Stability(problem.sample.table.names, frequencies, threshold, q, q**2 / scale)


def _first_entrants(limit: int, variant: Variant, whole: PathProblem, rows: Ints) -> Ints:
    """The first ``limit`` columns on the path of ``rows``; of those that enter together, the strongest."""
    problem = whole.subset(rows)
    met: Ints = np.empty(0, dtype=np.intp)
    for fit in problem.solve(Grid().alphas(problem, variant).tolist(), variant):
        with_fit = np.union1d(met, fit.selected)
        if len(with_fit) > limit:
            if isinstance(problem, HasStrengths):
                ranked = fit.selected[np.argsort(-problem.strengths(fit), kind="stable")]
                met = np.append(met, ranked[~np.isin(ranked, met)][: limit - len(met)])
            break
        met = with_fit
        if len(met) == limit:
            break
    return met
