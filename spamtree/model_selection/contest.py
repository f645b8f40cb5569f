"""The evidence, checked by cross-validation only where the family doubts its choice."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import filterfalse

import numpy as np

from spamtree.model_selection.cross_validation import MEASURE, CrossValidation, fold_shares, standard_errors
from spamtree.model_selection.information import Evidence
from spamtree.model_selection.parallel import run
from spamtree.model_selection.protocol import HasDoubts, PathProblem, is_refit
from spamtree.model_selection.result import Selection
from spamtree.model_selection.search import Search
from spamtree.model_selection.splits import Split

# In paired standard errors. The penalised loss is the least of many, and so flatters a larger model.
_WINNING_MARGIN = 0.5


@dataclass(frozen=True)
class EvidenceOrFolds:
    """Chooses a refit by the ``evidence``, and a penalised fit by ``folds`` if that predicts better.

    The evidence needs one path, but assumes that a few columns explain all that can be explained. Where
    the data suggest otherwise, its whole search is repeated in each fold, so that the two meet as equals.
    The penalised fit must then win by half a standard error of their difference.
    """

    evidence: Evidence
    folds: CrossValidation

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        refits = search.among(filter(is_refit, search.variants))
        penalised = search.among(filterfalse(is_refit, search.variants))
        if not refits.variants:
            return self.folds.choose(problem, penalised)
        sparse = self.evidence.choose(problem, refits)
        if not penalised.variants or (isinstance(problem, HasDoubts) and not problem.doubts(sparse.fit)):
            return sparse
        splits = self.folds.splits(problem, search)
        dense = self.folds.choose_on(splits, problem, penalised)
        if not np.isfinite(sparse.score):
            return dense
        if dense.fold_losses is None:
            return sparse
        shared = self.evidence, problem, replace(refits, verbose=0, build=None)
        losses = np.array(run(_loss_in_fold, splits, shared=shared, n_jobs=search.n_jobs))
        shares, leads = fold_shares(problem.sample.weights, splits), losses - dense.fold_losses
        if leads @ shares > _WINNING_MARGIN * np.nan_to_num(standard_errors(leads, shares)):
            return dense
        return replace(
            sparse,
            criterion=f"{sparse.criterion} (confirmed by {dense.criterion})",
            details={MEASURE: float(losses @ shares)},
            fold_losses=losses,
        )


def _loss_in_fold(shared: tuple[Evidence, PathProblem, Search], split: Split) -> float:
    evidence, whole, search = shared
    problem = whole.subset(split[0])
    return problem.scorer(whole.sample.take(split[1]))(evidence.choose(problem, search).fit)
