"""Smoothing on given terms, for any loss: ridge regressions on the loss's quadratic model, repeated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from spamtree.additive.bases.basis import Basis
from spamtree.additive.bases.coded import Coded, GramCache, evaluate, spans
from spamtree.additive.losses import Loss
from spamtree.additive.refit.ridge import Noise, Ridge, System, fit_ridge
from spamtree.additive.refit.terms import Term, Terms
from spamtree.arrays import Floats, Ints

_MAX_EXPANSIONS = 40


@dataclass(frozen=True, eq=False)
class Smooth:
    """A ridge regression on ``terms`` for each output. An intercept comes before their coefficients."""

    terms: tuple[Term, ...]
    ridges: tuple[Ridge, ...]

    @cached_property
    def cost(self) -> float:
        """Minus twice the log evidence."""
        return sum(ridge.cost for ridge in self.ridges)

    @cached_property
    def places(self) -> dict[int, Ints]:
        """Where each column's coefficients lie."""
        parts: dict[int, list[Ints]] = {}
        for term, span in self.spans.items():
            parts.setdefault(term.column, []).append(np.arange(span.start, span.stop))
        return {j: np.concatenate(parts[j]) for j in sorted(parts)}

    @cached_property
    def spans(self) -> dict[Term, slice]:
        """Where each term's coefficients lie."""
        pairs = zip(self.terms, spans([term.coded for term in self.terms]), strict=True)
        return {term: slice(span.start + 1, span.stop + 1) for term, span in pairs}

    @property
    def selected(self) -> Ints:
        return np.array(list(self.places), dtype=np.int64)

    @cached_property
    def coefficients(self) -> Floats:
        return np.array([ridge.coefficients for ridge in self.ridges])

    def weights(self) -> dict[Term, Floats]:
        """Each term's smoothing weights, with a row for each output."""
        ends = np.cumsum([len(term.groups) for term in self.terms], dtype=np.intp)
        return dict(zip(self.terms, np.split([r.weights for r in self.ridges], ends, axis=1), strict=False))

    def freedom(self) -> Floats:
        """Each column's effective degrees of freedom."""
        freedom = np.sum([ridge.freedom for ridge in self.ridges], axis=0)
        return np.array([freedom[places].sum() for places in self.places.values()])

    def variances(self, shares: Floats) -> Floats:
        """The training variance of each column's component, summed over the outputs."""
        variances = np.zeros(len(self.places))
        for place, (j, places) in enumerate(self.places.items()):
            blocks = [term.coded for term in self.terms if term.column == j]
            variances[place] = sum(
                evaluate(blocks, row) ** 2 @ shares for row in self.coefficients[:, places]
            )
        return variances

    def functions(self) -> dict[int, Basis]:
        """Each column's component."""
        functions: dict[int, Basis] = {}
        for term, span in self.spans.items():
            part = term.basis.combined(self.coefficients[:, span].T, term.means)
            known = functions.get(term.column)
            functions[term.column] = replace(part, table=part.table + known.table) if known else part
        return dict(sorted(functions.items()))


class Smoother:
    """Holds a quadratic model of the loss, and fits any terms to it."""

    def __init__(self, terms: Terms, loss: Loss) -> None:
        self.terms, self.loss = terms, loss
        self._n_observations = terms.features.levels.total_weight
        self.expand_at(loss.start())
        self._floors = 1e-13 * np.abs(self._constants) + 1e-300
        self.calibrate()

    def expand_at(self, predictor: Floats) -> None:
        """Model the loss around this predictor."""
        self.expansion = deviances, descent, curvature = self.loss.expand(predictor)
        fitted = predictor - self.loss.offset
        self._responses = descent + curvature * fitted
        self._constants = deviances + np.vecdot(descent + self._responses, fitted)
        shared = GramCache(curvature[0])
        self._grams = [shared if self.loss.is_quadratic else GramCache(row) for row in curvature]
        self._moments: dict[Coded, Floats] = {}

    def calibrate(self) -> None:
        """Set the ratio of deviance to dispersion from the current expansion."""
        calibrations: Sequence[float | None] = [None] * len(self._floors)
        if self.loss.has_dispersion:
            calibrations = self.loss.calibrations_at(self.expansion).tolist()
        pairs = zip(calibrations, self._floors.tolist(), strict=True)
        self._noises = [Noise(self._n_observations, calibration, floor) for calibration, floor in pairs]

    def systems(self, terms: Sequence[Term]) -> list[System]:
        """The model's normal equations on these terms, for each output."""
        blocks = [self.terms.constant, *(term.coded for term in terms)]
        for block in blocks:
            if block not in self._moments:
                self._moments[block] = np.array([block.project(row) for row in self._responses])
        moments = np.concatenate([self._moments[block] for block in blocks], axis=1)
        groups = np.concatenate([np.zeros(0, np.intp), *(term.groups for term in terms)])
        constraints = np.zeros((0, moments.shape[1]))
        if any(len(term.constraints) for term in terms):
            constraints = block_diag(np.zeros((0, 1)), *(term.constraints for term in terms))
        parts = zip(self._grams, moments, self._constants, self._noises, strict=True)
        return [System(gram(blocks), row, c, groups, constraints, noise) for gram, row, c, noise in parts]

    def fit(self, terms: Sequence[Term], weights: dict[Term, Floats], tolerance: float) -> Smooth:
        """Fit the model, starting from whichever smoothing ``weights`` are known."""
        n_outputs = len(self._grams)
        known = (weights.get(term, np.full((n_outputs, len(term.groups)), np.nan)) for term in terms)
        starts = np.concatenate([np.zeros((n_outputs, 0)), *known], axis=1)
        pairs = zip(self.systems(terms), starts, strict=True)
        return Smooth(tuple(terms), tuple(fit_ridge(system, start, tolerance) for system, start in pairs))

    def converge(self, terms: Sequence[Term], start: Smooth | None, tolerance: float) -> Smooth:
        """Fit the loss itself, by Newton's method from an earlier fit on any terms."""
        weights = start.weights() if start else {}
        if self.loss.is_quadratic:
            return self.fit(terms, weights, tolerance)
        point = self._carried_over(terms, start)
        predictor = self.predictor(terms, point)
        for _ in range(_MAX_EXPANSIONS):
            self.expand_at(predictor)
            smooth = self.fit(terms, weights, tolerance)
            weights = smooth.weights()
            point, predictor, deviances, gain = self._step(smooth, point, predictor)
            if gain < 5 * tolerance:
                break
        parts = zip(smooth.ridges, point, deviances.tolist(), strict=True)
        return Smooth(smooth.terms, tuple(replace(r, coefficients=b, deviance=d) for r, b, d in parts))

    def predictor(self, terms: Sequence[Term], coefficients: Floats) -> Floats:
        """The predictor at the training rows."""
        blocks = [self.terms.constant, *(term.coded for term in terms)]
        return np.array([evaluate(blocks, row) for row in coefficients]) + self.loss.offset

    def descent(self, smooth: Smooth) -> Floats:
        """The model's downward slope at a fit: the weighted working residual."""
        fitted = self.predictor(smooth.terms, smooth.coefficients) - self.loss.offset
        return self._responses - self.expansion.curvature * fitted

    def _step(self, smooth: Smooth, point: Floats, predictor: Floats) -> tuple[Floats, Floats, Floats, float]:
        """Go from ``point`` towards the model's minimum, as far as lowers the penalised deviance most."""
        ridges, precisions = np.array([r.ridges for r in smooth.ridges]), [r.precision for r in smooth.ridges]
        step = smooth.coefficients - point
        change = self.predictor(smooth.terms, smooth.coefficients) - predictor
        best = point, predictor, self.expansion.deviances
        before = least = (best[2] + np.vecdot(ridges, point**2)) @ precisions
        for length in 0.5 ** np.arange(20):
            moved, trial = point + length * step, predictor + length * change
            deviances = self.loss.expand(trial).deviances
            value = (deviances + np.vecdot(ridges, moved**2)) @ precisions
            if not value < least and least < before:
                break
            if value < least:
                best, least = (moved, trial, deviances), value
                if self.loss.overshoot == 1:
                    break
        return *best, float(before - least)

    def _carried_over(self, terms: Sequence[Term], start: Smooth | None) -> Floats:
        intercept = (
            (self.loss.start() - self.loss.offset)[:, :1] if start is None else start.coefficients[:, :1]
        )
        known = {term: start.coefficients[:, span] for term, span in start.spans.items()} if start else {}
        blocks = (known.get(term, np.zeros((len(intercept), term.basis.width))) for term in terms)
        return np.concatenate([intercept, *blocks], axis=1)
