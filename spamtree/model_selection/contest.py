"""The evidence, checked by cross-validation only where the family doubts its choice."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from spamtree.model_selection.cross_validation import CrossValidation
from spamtree.model_selection.information import Evidence
from spamtree.model_selection.parallel import run
from spamtree.model_selection.protocol import HasDoubts, PathProblem
from spamtree.model_selection.result import Selection
from spamtree.model_selection.search import Search
from spamtree.model_selection.splits import Split, class_codes, make_splits


@dataclass(frozen=True)
class EvidenceOrFolds:
    """Chooses a refit by the ``evidence``, and a penalised fit by ``folds`` if that predicts better.

    The evidence needs one path, but assumes that a few columns explain all that can be explained. Where
    the data suggest otherwise, its whole search is repeated in each fold, so that the two meet as equals.
    """

    evidence: Evidence
    folds: CrossValidation

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        refits = search.among(variant for variant in search.variants if variant["refit"])
        penalised = search.among(variant for variant in search.variants if not variant["refit"])
        if not refits.variants:
            return self.folds.choose(problem, penalised)
        sparse = self.evidence.choose(problem, refits)
        if not penalised.variants or (isinstance(problem, HasDoubts) and not problem.doubts(sparse.fit)):
            return sparse
        dense = self.folds.choose(problem, penalised)
        if not np.isfinite(sparse.score) or dense.score <= self._held_out_loss(problem, refits):
            return dense
        return replace(sparse, criterion=f"{sparse.criterion}, confirmed by {dense.criterion},")

    def _held_out_loss(self, problem: PathProblem, search: Search) -> float:
        sample, folds = problem.sample, self.folds
        splits = make_splits(
            folds.cv, sample.weights, sample.y, class_codes(sample), folds.groups, search.random_state
        )
        shared = self.evidence, problem, replace(search, verbose=0, build=None)
        losses = run(_loss_in_fold, splits, shared=shared, n_jobs=search.n_jobs)
        return (
            float(np.average(losses, weights=[sample.weights[test].sum() for _, test in splits]))
            if splits
            else 0.0
        )


def _loss_in_fold(shared: tuple[Evidence, PathProblem, Search], split: Split) -> float:
    evidence, whole, search = shared
    problem = whole.subset(split[0])
    return problem.scorer(whole.sample.take(split[1]))(evidence.choose(problem, search).fit)
