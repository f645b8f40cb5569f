"""The additive graph as a path: one sparse additive model at each node, all on the same bases."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spamtree.additive.bases.design import MAX_EXACT_CELLS, Design
from spamtree.additive.fit import AdditiveFit
from spamtree.additive.path import AdditivePath
from spamtree.additive.settings import Settings
from spamtree.arrays import Ints
from spamtree.graph.neighborhood import join_neighborhoods
from spamtree.graph.nodes import learn_nodes, predictors
from spamtree.inputs import Sample
from spamtree.model_selection import Variant
from spamtree.model_selection.lanes import side_by_side
from spamtree.model_selection.parallel import Workers, run

_N_GROUPS = 8
# Workers in other processes cannot resume a path, so they solve this many points at a time.
_STRIDE = 10
# A single regression prices a column at 2 log d. Here d of them each get a chance at a false edge.
_PRICE_PER_LOG_COLUMNS = 3.0


@dataclass(frozen=True, eq=False)
class AdditiveGraphFit:
    """Each responding node's fit at one penalty, and the pairs that they join."""

    alpha: float
    nodes: Mapping[int, AdditiveFit]
    selected: Ints


@dataclass(frozen=True, eq=False)
class AdditiveGraphSettings:
    """The estimator's arguments, checked. ``additive`` is what every node's regression gets."""

    additive: Settings
    by_ranks: bool
    rule: str
    n_jobs: int | None
    verbose: int


class NodePath(AdditivePath):
    """A regression whose design serves many responses, and so is worth unrounding once for all."""

    def design(self, variant: Variant) -> Design:
        if variant["n_basis"] not in self._designs:
            design = super().design(variant)
            if len(design.row_shares) * design.size <= MAX_EXACT_CELLS:
                self._designs[variant["n_basis"]] = design.with_exact(np.arange(self.n_candidates))
        return super().design(variant)


class AdditiveGraphProblem:
    """See `spamtree.model_selection.PathProblem`.

    An edge appears in two regressions, so the deviance, the evidence and the degrees of freedom are half
    their sums over the nodes.
    """

    min_ratio = 0.1

    def __init__(self, sample: Sample, settings: AdditiveGraphSettings) -> None:
        self.sample, self.settings = sample, settings
        self.nodes = learn_nodes(sample, settings.by_ranks)
        table = predictors(self.nodes, sample.table)
        shared = NodePath(Sample(table, np.zeros(table.n_rows), sample.weights), settings.additive)
        self.paths = {
            j: shared.for_response(node.response(table.column(j)), excluded=j)
            for j, node in enumerate(self.nodes)
            if node.responds
        }
        self.schema = shared.features.schema
        self.variants: Sequence[Variant] = shared.variants
        self.n_candidates = len(self.paths) * (len(self.paths) - 1) // 2
        self._groups = [group.tolist() for group in np.array_split(list(self.paths), _N_GROUPS) if len(group)]

    def top(self, variant: Variant) -> float:
        return max((path.top(variant) for path in self.paths.values()), default=0.0)

    def solve(self, alphas: Iterable[float], variant: Variant) -> Iterator[AdditiveGraphFit]:
        alphas = list(alphas)
        self.top(variant)  # builds the bases, and lets each node skip the penalties that leave it empty
        walks = [partial(_walk, group, alphas, variant) for group in self._groups]
        with Workers(self, self.settings.n_jobs) as workers:
            points = side_by_side(workers, walks, lambda: 1, _STRIDE) if walks else ([] for _ in alphas)
            for alpha, groups in zip(alphas, points, strict=False):
                yield self._join(alpha, [fit for group in groups for fit in group])

    def subset(self, rows: Ints) -> AdditiveGraphProblem:
        return AdditiveGraphProblem(self.sample.take(rows), replace(self.settings, n_jobs=1, verbose=0))

    def scorer(self, held_out: Sample) -> Callable[[AdditiveGraphFit], float]:
        table = predictors(self.nodes, held_out.table)
        scorers = {
            j: path.scorer(Sample(table, self.nodes[j].response(table.column(j)), held_out.weights))
            for j, path in self.paths.items()
        }
        return lambda fit: sum(scorers[j](node) for j, node in fit.nodes.items()) / max(len(scorers), 1)

    def deviance(self, fit: AdditiveGraphFit) -> float:
        return sum(self.paths[j].deviance(node) for j, node in fit.nodes.items()) / 2

    def degrees_of_freedom(self, fit: AdditiveGraphFit) -> float:
        return sum(float(node.freedom().sum()) for node in fit.nodes.values()) / 2

    def evidence_cost(self, fit: AdditiveGraphFit) -> float:
        return sum(self.paths[j].evidence_cost(node) for j, node in fit.nodes.items()) / 2

    def improve(self, fit: AdditiveGraphFit) -> AdditiveGraphFit:
        price = _PRICE_PER_LOG_COLUMNS * np.log(max(len(self.nodes), 8))
        return self._at_each_node(partial(NodePath.improve, price=price), fit, "refining")

    def finish(self, fit: AdditiveGraphFit) -> AdditiveGraphFit:
        """The fit as users get it: every node's problem solved closely."""
        return self._at_each_node(NodePath.finish, fit, "finishing")

    def _at_each_node(self, method: Callable, fit: AdditiveGraphFit, description: str) -> AdditiveGraphFit:
        tasks = [(method, {j: fit.nodes[j] for j in group}) for group in self._groups]
        n_jobs, verbose = self.settings.n_jobs, self.settings.verbose
        groups = run(_apply, tasks, shared=self, n_jobs=n_jobs, verbose=verbose, description=description)
        return self._join(fit.alpha, [node for group in groups for node in group])

    def _join(self, alpha: float, fits: list[AdditiveFit]) -> AdditiveGraphFit:
        members = [fit.selected for fit in fits]
        owners = np.repeat(np.array(list(self.paths), dtype=np.intp), [len(each) for each in members])
        pairs = join_neighborhoods(
            owners, np.concatenate([owners[:0], *members]), len(self.nodes), self.settings.rule
        )
        return AdditiveGraphFit(alpha, dict(zip(self.paths, fits, strict=True)), pairs)


def _walk(
    group: list[int], alphas: list[float], variant: Variant, problem: AdditiveGraphProblem
) -> Iterator[tuple[AdditiveFit, ...]]:
    return zip(*(problem.paths[j].solve(alphas, variant) for j in group), strict=True)


def _apply(problem: AdditiveGraphProblem, task: tuple[Callable, dict[int, AdditiveFit]]) -> list[AdditiveFit]:
    method, fits = task
    return [method(problem.paths[j], fit) for j, fit in fits.items()]
