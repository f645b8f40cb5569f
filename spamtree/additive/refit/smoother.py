"""Smoothing on given terms, for any loss: ridge regressions on the loss's quadratic model, repeated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse.linalg import LinearOperator, cg

from spamtree.additive.bases.basis import Basis
from spamtree.additive.bases.coded import Coded, GramCache, evaluate, project, spans
from spamtree.additive.losses import Expansion, Loss
from spamtree.additive.refit.ridge import Noise, Ridge, System, fit_ridge
from spamtree.additive.refit.terms import Term, Terms
from spamtree.arrays import Floats, Ints

_MAX_EXPANSIONS, _MAX_REWEIGHTINGS = 40, 12
# Where classes or zero counts separate, the evidence would let a component's spread grow without end.
_WIDEST_PRIOR = 10.0
_MAX_CONJUGATE_STEPS = 10


@dataclass(frozen=True, eq=False)
class Smooth:
    """A ridge regression for each output on an intercept and then ``terms``, in order of their columns."""

    terms: tuple[Term, ...]
    ridges: tuple[Ridge, ...]

    @cached_property
    def cost(self) -> float:
        """Minus twice the log evidence."""
        return sum(ridge.cost for ridge in self.ridges)

    @cached_property
    def spans(self) -> dict[Term, slice]:
        """Where each term's coefficients lie."""
        pairs = zip(self.terms, spans([term.coded for term in self.terms]), strict=True)
        return {term: slice(span.start + 1, span.stop + 1) for term, span in pairs}

    @property
    def selected(self) -> Ints:
        return np.array([term.column for term in self.terms], dtype=np.int64)

    @cached_property
    def coefficients(self) -> Floats:
        return np.array([ridge.coefficients for ridge in self.ridges])

    def weights(self) -> dict[int, Floats]:
        """Each column's smoothing weights, with a row for each output."""
        weights, stop = np.array([ridge.weights for ridge in self.ridges]), 0
        return {term.column: weights[:, stop : (stop := stop + len(term.groups))] for term in self.terms}

    def freedom(self) -> Floats:
        """Each column's effective degrees of freedom."""
        freedom = np.sum([ridge.freedom for ridge in self.ridges], axis=0)
        return np.array([freedom[span].sum() for span in self.spans.values()])

    def variances(self, loss: Loss) -> Floats:
        """The training variance of each column's component, summed over the outputs."""
        coefficients = loss.contrasts(self.coefficients)
        values = ((t.coded, t.coded.table @ coefficients[:, span].T) for t, span in self.spans.items())
        return np.array([(coded.totals(loss.shares) @ heights**2).sum() for coded, heights in values])

    def functions(self) -> dict[int, Basis]:
        """Each column's component."""
        return {
            t.column: t.basis.combined(self.coefficients[:, span].T, t.means)
            for t, span in self.spans.items()
        }


class Smoother:
    """Holds a quadratic model of the loss, and fits any terms to it."""

    def __init__(self, terms: Terms, loss: Loss) -> None:
        self.terms, self.loss = terms, loss
        self._n_observations = terms.features.levels.total_weight
        is_noisy = not loss.has_dispersion or loss.least_dispersion > 0
        self._least_weight = is_noisy / (self._n_observations * _WIDEST_PRIOR**2)
        self.expand_at(loss.start())
        self._floors = 1e-13 * np.abs(self._constants) + loss.resolution + 1e-300
        self.calibrate(self.expansion)

    def expand_at(self, predictor: Floats) -> None:
        """Model the loss around this predictor."""
        self.expansion = deviances, descent, curvature = self.loss.expand(predictor)
        fitted = predictor - self.loss.offset
        self._responses = descent + curvature * fitted
        self._constants = deviances + np.vecdot(descent + self._responses, fitted)
        shared = GramCache(curvature[0])
        self._grams = [shared if self.loss.is_quadratic else GramCache(row) for row in curvature]
        self._moments: dict[Coded, Floats] = {}

    def calibrate(self, expansion: Expansion) -> None:
        """Set the ratio of deviance to dispersion from the residuals behind this expansion."""
        calibrations: Sequence[float | None] = [None] * len(self._floors)
        if self.loss.has_dispersion:
            calibrations = self.loss.calibrations_at(expansion).tolist()
        pairs = zip(calibrations, self._floors.tolist(), strict=True)
        self._noises = [Noise(self._n_observations, *pair, self.loss.least_dispersion) for pair in pairs]

    def held_out(self, smooth: Smooth) -> Floats:
        """A predictor to judge the noise by: the fit has not shrunk its residuals."""
        freedom = np.array([ridge.freedom.sum() for ridge in smooth.ridges])
        return self.loss.held_out(
            self.predictor(smooth.terms, smooth.coefficients), freedom / self._n_observations
        )

    def systems(self, terms: Sequence[Term]) -> list[System]:
        """The model's normal equations on these terms, for each output."""
        blocks = [self.terms.constant, *(term.coded for term in terms)]
        for block in blocks:
            if block not in self._moments:
                self._moments[block] = block.project(self._responses)
        moments = np.concatenate([self._moments[block] for block in blocks], axis=1)
        groups = np.concatenate([np.zeros(0, np.intp), *(term.groups for term in terms)])
        least = self._least_weight * np.concatenate([np.zeros(0), *(term.variances for term in terms)])
        constraints = np.zeros((0, moments.shape[1]))
        if any(len(term.constraints) for term in terms):
            constraints = block_diag(np.zeros((0, 1)), *(term.constraints for term in terms))
        parts = zip(self._grams, moments, self._constants, self._noises, strict=True)
        return [
            System(gram(blocks), row, c, groups, least, constraints, noise) for gram, row, c, noise in parts
        ]

    def fit(self, terms: Sequence[Term], weights: dict[int, Floats], tolerance: float) -> Smooth:
        """Fit the model, starting from whichever smoothing ``weights`` are known."""
        n_outputs = len(self._grams)
        known = (weights.get(term.column, np.full((n_outputs, len(term.groups)), np.nan)) for term in terms)
        starts = np.concatenate([np.zeros((n_outputs, 0)), *known], axis=1)
        pairs = zip(self.systems(terms), starts, strict=True)
        return Smooth(tuple(terms), tuple(fit_ridge(system, start, tolerance) for system, start in pairs))

    def converge(
        self,
        terms: Sequence[Term],
        start: Smooth | None,
        tolerance: float,
        weights: dict[int, Floats] | None = None,
    ) -> Smooth:
        """Fit the loss itself, by Newton's method from an earlier fit on any terms."""
        weights = weights or (start.weights() if start else {})
        if self.loss.is_quadratic:
            return self.fit(terms, weights, tolerance)
        point = self._carried_over(terms, start)
        predictor = self.predictor(terms, point)
        if not self.loss.expand(predictor).deviance < self.loss.expand(self.loss.start()).deviance:
            point, predictor = self._carried_over(terms, None), self.loss.start()
        for count in range(_MAX_EXPANSIONS):
            self.expand_at(predictor)
            # Weights and curvature can chase each other, so in the end the weights are held.
            smooth = self.fit(terms, weights, tolerance if count < _MAX_REWEIGHTINGS else np.inf)
            weights = smooth.weights()
            point, predictor, deviances, gain = self._step(smooth, point, predictor)
            if gain < 5 * tolerance:
                break
        parts = zip(smooth.ridges, point, deviances.tolist(), strict=True)
        return Smooth(smooth.terms, tuple(replace(r, coefficients=b, deviance=d) for r, b, d in parts))

    def excess(self, smooth: Smooth) -> float:
        """How much more a fit costs under the loss itself than under the model.

        The model all but ignores rows that are fitted with confidence, and so what they lose with a column.
        """
        if self.loss.is_quadratic:
            return 0.0
        deviances = self.loss.expand(self.predictor(smooth.terms, smooth.coefficients)).deviances
        pairs = zip(smooth.ridges, deviances.tolist(), strict=True)
        return max(
            sum(replace(ridge, deviance=deviance).cost for ridge, deviance in pairs) - smooth.cost, 0.0
        )

    def predictor(self, terms: Sequence[Term], coefficients: Floats) -> Floats:
        """The predictor at the training rows."""
        blocks = [self.terms.constant, *(term.coded for term in terms)]
        return evaluate(blocks, coefficients) + self.loss.offset

    def descent(self, smooth: Smooth) -> Floats:
        """The model's downward slope at a fit: the weighted working residual."""
        fitted = self.predictor(smooth.terms, smooth.coefficients) - self.loss.offset
        return self._responses - self.expansion.curvature * fitted

    def _step(self, smooth: Smooth, point: Floats, predictor: Floats) -> tuple[Floats, Floats, Floats, float]:
        """Go from ``point`` towards the model's minimum, as far as lowers the penalised deviance."""
        ridges, precisions = np.array([r.ridges for r in smooth.ridges]), [r.precision for r in smooth.ridges]
        step = self._coupled(smooth, smooth.coefficients - point, predictor)
        change = self.predictor(smooth.terms, step) - self.loss.offset
        before = (self.expansion.deviances + np.vecdot(ridges, point**2)) @ precisions
        for length in 0.5 ** np.arange(20):
            moved, trial = point + length * step, predictor + length * change
            deviances = self.loss.expand(trial).deviances
            gain = before - (deviances + np.vecdot(ridges, moved**2)) @ precisions
            if gain > 0:
                return moved, trial, deviances, float(gain)
        return point, predictor, self.expansion.deviances, 0.0

    def _coupled(self, smooth: Smooth, step: Floats, predictor: Floats) -> Floats:
        """Newton's step for outputs that share curvature, by conjugate gradients on the separate steps."""
        couplings = self.loss.couplings(predictor)
        if couplings is None:
            return step
        blocks = [self.terms.constant, *(term.coded for term in smooth.terms)]
        ridges, roots = np.array([r.ridges for r in smooth.ridges]), np.array([r.root for r in smooth.ridges])
        grams = np.array([gram(blocks) for gram in self._grams])

        own = self.expansion.curvature + self.loss.shares * couplings**2

        def times_hessian(flat: Floats) -> Floats:
            direction = flat.reshape(step.shape)
            change = evaluate(blocks, direction)
            pulls = own * change - self.loss.shares * couplings * (couplings * change).sum(axis=0)
            return (project(blocks, pulls) + ridges * direction).ravel()

        def separately(flat: Floats) -> Floats:
            return (roots.mT @ (roots @ flat.reshape(*step.shape, 1))).ravel()

        descent = (grams @ step[:, :, None])[:, :, 0] + ridges * step
        shape = step.size, step.size
        hessian, guide = (LinearOperator(shape, f, dtype=float) for f in (times_hessian, separately))
        with np.errstate(divide="ignore", invalid="ignore"):  # Shifting every class alike has no curvature.
            joint, _ = cg(hessian, descent.ravel(), rtol=0.01, maxiter=_MAX_CONJUGATE_STEPS, M=guide)
        return joint.reshape(step.shape) if np.isfinite(joint).all() else step

    def _carried_over(self, terms: Sequence[Term], start: Smooth | None) -> Floats:
        intercept = (
            (self.loss.start() - self.loss.offset)[:, :1] if start is None else start.coefficients[:, :1]
        )
        known = {term: start.coefficients[:, span] for term, span in start.spans.items()} if start else {}
        blocks = (known.get(term, np.zeros((len(intercept), term.basis.width))) for term in terms)
        return np.concatenate([intercept, *blocks], axis=1)
