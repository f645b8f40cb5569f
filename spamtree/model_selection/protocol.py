"""What a family of models offers, so that it can be tuned by code that does not know the family."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

from spamtree.arrays import Floats, Ints
from spamtree.inputs import Sample

Variant = Mapping[str, Any]
"""Settings besides ``alpha`` that tuning chooses among, such as a leaf degree. Each has its own path."""


def is_refit(variant: Variant) -> bool:
    """Whether a variant's fits take only their support from the penalty, and are then fitted afresh."""
    return bool(variant.get("refit", False))


def without_refit(variant: Variant) -> Variant:
    """The cheapest variant with the same supports."""
    return {**variant, "refit": False} if is_refit(variant) else variant


class Fit(Protocol):
    """The solution at one point of a path. If it has a ``duality_gap``, a path's table shows it."""

    @property
    def alpha(self) -> float:
        """The penalty."""

    @property
    def selected(self) -> Ints:
        """Sorted indices of the candidates in use: columns, or for a graph, pairs of columns."""


FitT = TypeVar("FitT", bound=Fit)


class PathProblem(Protocol[FitT]):
    """An estimator's settings and its data, encoded once and solved at any ``alpha``."""

    @property
    def sample(self) -> Sample:
        """The training data."""

    @property
    def n_candidates(self) -> int:
        """How many columns, or pairs of columns, could be selected."""

    @property
    def variants(self) -> Sequence[Variant]:
        """At least one variant, the simplest first."""

    @property
    def min_ratio(self) -> float:
        """How far below its top a grid should reach at first."""

    def top(self, variant: Variant) -> float:
        """The smallest ``alpha`` with an empty model; 0 when there is nothing to fit."""

    def solve(self, alphas: Iterable[float], variant: Variant) -> Iterator[FitT]:
        """Solve lazily at falling ``alphas``, so that a caller may stop early or go on past its grid.

        A fit stays valid after later ones are made, and the same call always gives the same fits.
        """

    def subset(self, rows: Ints) -> Self:
        """The same problem on some rows. It may reuse what came from X alone, and nothing from y."""

    def scorer(self, held_out: Sample) -> Callable[[FitT], float]:
        """A function that gives the weighted mean loss on ``held_out`` of any fit of this problem."""

    def deviance(self, fit: FitT) -> float:
        """Minus twice the training log-likelihood, up to a constant that all fits share.

        For squared error, with the variance profiled out, that is ``n p log(RSS / (n p))``.
        """

    def degrees_of_freedom(self, fit: FitT) -> float:
        """The effective number of parameters."""


# What follows is optional: a problem has a capability if it has the methods.


@runtime_checkable
class HasEvidence(Protocol):
    """A problem whose fits have a marginal likelihood."""

    def evidence_cost(self, fit: Any) -> float:
        """Minus twice the log evidence given the selected candidates; inf for a variant that has none."""


@runtime_checkable
class HasLocalSearch(Protocol):
    """A problem that can leave its path for a better model nearby."""

    def improve(self, fit: Any) -> Any:
        """Add and drop candidates while the evidence, with its price for each candidate, improves."""


@runtime_checkable
class HasStrengths(Protocol):
    """A problem that can say how much each candidate contributes, for the picture of a path."""

    def strengths(self, fit: Any) -> Floats:
        """One size for each of ``fit.selected``, such as a component's norm."""


@runtime_checkable
class HasSpectra(Protocol):
    """A least-squares problem with kernels, whose penalties theory can set."""

    def spectra(self) -> Sequence[Floats] | None:
        """For each column, the eigenvalues of its centred kernel matrix over n; None for other losses."""

    def penalised_variant(self, rho_ratio: float) -> Variant:
        """The variant with ``rho = rho_ratio * alpha``, no refit, and a basis large enough for n."""


@runtime_checkable
class HasDoubts(Protocol):
    """A problem that can tell when the evidence's model may be the wrong kind."""

    def doubts(self, fit: Any) -> bool:
        """Whether a fit of a variant without a refit might predict better."""


@runtime_checkable
class HasChanceRate(Protocol):
    """A problem that knows how often noise alone gets past its penalty."""

    def chance_rate(self, fit: Any) -> float:
        """About the largest probability that a useless candidate is selected at this fit's ``alpha``."""
