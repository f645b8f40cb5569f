"""The additive graph as a path: one sparse additive model at each node, all on the same bases."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from spamtree.additive.fit import AdditiveFit
from spamtree.additive.settings import Settings
from spamtree.arrays import Floats, Ints
from spamtree.graph.neighborhood import join_neighborhoods
from spamtree.graph.node_regression import NodeFit, NodePath
from spamtree.graph.nodes import learn_nodes, predictors
from spamtree.inputs import Sample
from spamtree.model_selection import Variant
from spamtree.model_selection.lanes import side_by_side
from spamtree.model_selection.parallel import Workers, run
from spamtree.model_selection.search import solve_down

_N_GROUPS = 8
# Workers in other processes cannot resume a path, so each round takes the penalty down by about this factor.
# More would overshoot into dense graphs, which are very slow to refit.
_FALL_PER_ROUND = 1.5
# A single regression prices a column at 2 log d. Here d of them each get a chance at a false edge.
_PRICE_PER_LOG_COLUMNS = 3.0


@dataclass(frozen=True, eq=False)
class AdditiveGraphFit:
    """Each responding node's fit at one penalty, and the pairs that they join.

    ``alphas`` is the path down to here, along which any process can find a node's whole fit again.
    """

    alphas: Floats
    variant: Variant
    nodes: Mapping[int, NodeFit]
    selected: Ints

    @property
    def alpha(self) -> float:
        return float(self.alphas[-1])


@dataclass(frozen=True, eq=False)
class AdditiveGraphSettings:
    """The estimator's arguments, checked. ``additive`` is what every node's regression gets."""

    additive: Settings
    by_ranks: bool
    rule: str
    n_jobs: int | None
    verbose: int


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
            stride = sum(alpha * _FALL_PER_ROUND >= alphas[0] for alpha in alphas)
            points = side_by_side(workers, walks, lambda: 1, stride) if walks else iter([()] * len(alphas))
            for count, groups in enumerate(points, start=1):
                yield self._join(np.array(alphas[:count]), variant, groups)

    def subset(self, rows: Ints) -> AdditiveGraphProblem:
        return AdditiveGraphProblem(self.sample.take(rows), replace(self.settings, n_jobs=1, verbose=0))

    def scorer(self, held_out: Sample) -> Callable[[AdditiveGraphFit], float]:
        table = predictors(self.nodes, held_out.table)
        scorers = {
            j: path.scorer(Sample(table, self.nodes[j].response(table.column(j)), held_out.weights))
            for j, path in self.paths.items()
        }
        return lambda fit: sum(scorers[j](self.whole(fit, j)) for j in scorers) / max(len(scorers), 1)

    def deviance(self, fit: AdditiveGraphFit) -> float:
        return sum(node.deviance for node in fit.nodes.values()) / 2

    def degrees_of_freedom(self, fit: AdditiveGraphFit) -> float:
        return sum(node.degrees_of_freedom for node in fit.nodes.values()) / 2

    def evidence_cost(self, fit: AdditiveGraphFit) -> float:
        return sum(node.evidence_cost for node in fit.nodes.values()) / 2

    def improve(self, fit: AdditiveGraphFit) -> AdditiveGraphFit:
        return self._concluded(fit, _PRICE_PER_LOG_COLUMNS * np.log(max(len(self.nodes), 8)))

    def finish(self, fit: AdditiveGraphFit) -> AdditiveGraphFit:
        """The fit as users get it: every node's problem solved closely, and with its model."""
        return fit if all(node.model for node in fit.nodes.values()) else self._concluded(fit, None)

    def whole(self, fit: AdditiveGraphFit, j: int) -> AdditiveFit:
        """Node j's regression, solved again if it stayed in another process."""
        return fit.nodes[j].whole or solve_down(self.paths[j], fit.alphas, fit.variant)

    def _concluded(self, fit: AdditiveGraphFit, price: float | None) -> AdditiveGraphFit:
        """Finish every node, after a local search if neighbours have a ``price``."""
        tasks = [replace(fit, nodes={j: fit.nodes[j] for j in group}) for group in self._groups]
        conclude, n_jobs, verbose = partial(_conclude, price), self.settings.n_jobs, self.settings.verbose
        groups = run(conclude, tasks, shared=self, n_jobs=n_jobs, verbose=verbose, description="nodes")
        return self._join(fit.alphas, fit.variant, groups)

    def _join(
        self, alphas: Floats, variant: Variant, groups: Iterable[Sequence[NodeFit]]
    ) -> AdditiveGraphFit:
        fits = dict(zip(self.paths, chain.from_iterable(groups), strict=True))
        owners = np.repeat(np.array(list(fits), dtype=np.intp), [len(fit.selected) for fit in fits.values()])
        members = np.concatenate([owners[:0], *(fit.selected for fit in fits.values())])
        pairs = join_neighborhoods(owners, members, len(self.nodes), self.settings.rule)
        return AdditiveGraphFit(alphas, variant, fits, pairs)


def _walk(
    group: list[int], alphas: list[float], variant: Variant, problem: AdditiveGraphProblem
) -> Iterator[tuple[NodeFit, ...]]:
    paths = [problem.paths[j] for j in group]
    return zip(*(map(path.summarise, path.solve(alphas, variant)) for path in paths), strict=True)


def _conclude(price: float | None, problem: AdditiveGraphProblem, part: AdditiveGraphFit) -> list[NodeFit]:
    concluded = []
    for j in part.nodes:
        path, fit = problem.paths[j], problem.whole(part, j)
        concluded.append(path.conclude(path.improve(fit, price) if price else fit))
    return concluded
