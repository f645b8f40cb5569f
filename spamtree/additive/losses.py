"""Losses, each a mean deviance of the predictor ``eta``, which has a row for each output.

The solvers work with half the deviance, so that the descent direction of squared error is the residual.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit, kl_div, log_softmax, logit, ndtri, softmax, xlogy

from spamtree.arrays import Floats
from spamtree.inputs import Sample

# A floor keeps Newton's quadratic model finite where the loss is nearly straight.
_LEAST_CURVATURE = 1e-9
# A row that is badly wrong has a slope and no curvature. It may ask for a step this long, in log units.
_LONGEST_STEP = 20.0
_HUBER_EFFICIENCY = 1.345


class Expansion(NamedTuple):
    """Each output's deviance, and each row's share times half its deviance's downward slope and curvature."""

    deviances: Floats
    descent: Floats
    curvature: Floats

    @property
    def deviance(self) -> float:
        return sum(self.deviances.tolist())


@dataclass(frozen=True, eq=False)
class Loss:
    """Responses ``y`` with a row for each output, in units where ``user's = location + unit * ours``."""

    y: Floats
    shares: Floats
    offset: Floats | float
    location: Floats
    unit: Floats

    link: ClassVar[str] = "identity"
    is_quadratic: ClassVar[bool] = False
    has_dispersion: ClassVar[bool] = True
    overshoot: ClassVar[float] = 1.0
    """How far a step overshoots if it takes the outputs to be unrelated."""

    def on(self, sample: Sample) -> Self:
        """The same loss on other rows."""
        y, shares, offset = _arrays(sample)
        return replace(
            self, y=(y - self.location[:, None]) / self.unit[:, None], shares=shares, offset=offset
        )

    def start(self) -> Floats:
        """A predictor with an intercept alone, at or near the best."""
        return np.zeros_like(self.y) + (self.y @ self.shares)[:, None]

    def deviances(self, eta: Floats, expansion: Expansion | None = None) -> Floats:
        """Each output's loss as the objective states it. An ``expansion`` at ``eta`` may save the work."""
        return (expansion or self.expand(eta)).deviances

    def expand(self, eta: Floats) -> Expansion:
        """Second-order terms at ``eta``."""
        raise NotImplementedError

    def slack(self, eta: Floats, dual: Floats) -> float:
        """The loss's part of the duality gap, for a ``dual`` point between 0 and the downward slopes."""
        raise NotImplementedError

    def couplings(self, eta: Floats) -> Floats | None:
        """Values p for which the curvature between two outputs is ``-shares p_k p_l``, if there is any."""
        return None

    @property
    def resolution(self) -> float:
        """A deviance that is no more than rounding."""
        return 0.0

    @property
    def least_dispersion(self) -> float:
        """What the dispersion is taken to be at least."""
        return 0.0

    def held_out(self, eta: Floats, share_fitted: Floats) -> Floats:
        """Roughly each row's predictor without that row, given the fit's degrees of freedom a row."""
        _, descent, curvature = self.expand(eta)
        odds = share_fitted / np.maximum(1 - share_fitted, 0.1)
        return eta - descent / self.shares * (odds / curvature.sum(axis=1))[:, None]

    def stand_in_gap(self, eta: Floats, expansion: Expansion) -> float:
        """For a loss whose expansion is that of a smooth stand-in, the gap that solving that would leave."""
        return 0.0

    def sharpened(self, eta: Floats) -> Self:
        """The loss with a closer stand-in."""
        return self

    def softened(self) -> Self:
        """The stand-in as a loss in its own right, which is good enough to find a support."""
        return self

    def rescaled(self, eta: Floats, n_observations: float) -> Self:
        """The loss with any width that it chooses itself set from the residuals at ``eta``."""
        return self

    def contrasts(self, coefficients: Floats) -> Floats:
        """What the loss sees of these coefficients, a row for each output: for classes, only differences."""
        return coefficients - coefficients.mean(axis=0) if self.link == "softmax" else coefficients

    def dispersions(self, expansion: Expansion) -> Floats:
        """For each output, the variance of a row's slope over its curvature."""
        return (expansion.descent**2 @ (1 / self.shares)) / expansion.curvature.sum(axis=1)

    def calibrations_at(self, expansion: Expansion) -> Floats:
        """Each output's deviance over its dispersion: what makes a profiled deviance a log-likelihood."""
        dispersions = self.dispersions(expansion)
        is_usable = (dispersions > 1e-200) & (expansion.deviances > 1e-6 * dispersions)
        return np.where(is_usable, expansion.deviances / (dispersions + 1e-300), 1.0)

    @cached_property
    def calibrations(self) -> Floats:
        """Those of the model with an intercept alone."""
        return self.calibrations_at(self.expand(self.start()))

    def _bounded(self, deviances: Floats, slopes: Floats, curvature: Floats) -> Expansion:
        curvature = np.maximum(curvature, np.abs(slopes) / _LONGEST_STEP)
        return Expansion(deviances, slopes * self.shares, curvature * self.shares)

    def _mean(self, values: Floats) -> float:
        return sum(values.dot(self.shares).tolist())


class Squared(Loss):
    """``(y - eta)^2``, summed over the responses."""

    is_quadratic = True

    @cached_property
    def _curvature(self) -> Floats:
        return np.tile(self.shares, (len(self.y), 1))

    def expand(self, eta: Floats) -> Expansion:
        residuals = self.y - eta
        descent = residuals * self.shares
        return Expansion(np.vecdot(descent, residuals), descent, self._curvature)

    def slack(self, eta: Floats, dual: Floats) -> float:
        return self._mean((self.y - eta - dual) ** 2)


@dataclass(frozen=True, eq=False)
class Huber(Loss):
    """``r^2`` up to ``|r| = threshold``, and ``2 threshold |r| - threshold^2`` beyond."""

    threshold: Floats
    is_automatic: bool

    def start(self) -> Floats:
        return np.zeros_like(self.y)

    def expand(self, eta: Floats) -> Expansion:
        residuals = self.y - eta
        slopes = np.clip(residuals, -self.threshold, self.threshold)
        # Outliers have no curvature; a little keeps the steps short when few rows lie in the middle.
        outside = 0.1 * self.threshold / np.maximum(np.abs(residuals), self.threshold)
        curvature = np.where(slopes == residuals, 1.0, outside)
        deviances = (slopes * (2 * residuals - slopes)) @ self.shares
        return Expansion(deviances, slopes * self.shares, curvature * self.shares)

    def slack(self, eta: Floats, dual: Floats) -> float:
        residuals = self.y - eta
        slopes = np.clip(residuals, -self.threshold, self.threshold)
        return self._mean((slopes - dual) * (2 * residuals - slopes - dual))

    def rescaled(self, eta: Floats, n_observations: float) -> Self:
        if not self.is_automatic:
            return self
        return replace(
            self, threshold=_HUBER_EFFICIENCY * robust_spread(self.y - eta, self.shares, 0.5, if_tied=0.3)
        )


@dataclass(frozen=True, eq=False)
class Quantile(Loss):
    """Twice the check loss: ``2 max(quantile r, (quantile - 1) r)``, which at the median is ``|r|``.

    Its expansion rounds the corner with a softplus of some ``width``. Each sharpening narrows that, and
    tilts it by the current slopes, as the exponential method of multipliers does.
    """

    quantile: float
    width: Floats
    tilt: Floats | float = 0.0
    is_soft: bool = False

    def start(self) -> Floats:
        return np.zeros_like(self.y) + weighted_quantile(self.y, self.shares, self.quantile)

    def deviances(self, eta: Floats, expansion: Expansion | None = None) -> Floats:
        residuals = self.y - eta
        return 2 * (((self.quantile - (residuals < 0)) * residuals) @ self.shares)

    def expand(self, eta: Floats) -> Expansion:
        residuals = self.y - eta
        odds = residuals / self.width + self.tilt
        above = expit(odds)
        smoothed = self.width * (np.logaddexp(0, odds) - np.minimum(self.tilt, 0))
        deviances = 2 * ((smoothed + (self.quantile - 1) * residuals) @ self.shares)
        curvature = np.maximum(above * (1 - above), 1e-3 / (1 + np.abs(odds))) / self.width
        return Expansion(deviances, (above + self.quantile - 1) * self.shares, curvature * self.shares)

    def slack(self, eta: Floats, dual: Floats) -> float:
        residuals = self.y - eta
        if not self.is_soft:
            return 2 * self._mean((self.quantile - (residuals < 0) - dual) * residuals)
        return 2 * self._mean(self.width * _surprise(dual + 1 - self.quantile, residuals / self.width))

    def stand_in_gap(self, eta: Floats, expansion: Expansion) -> float:
        return 0.0 if self.is_soft else max(self.slack(eta, expansion.descent / self.shares), 0.0)

    def softened(self) -> Self:
        return replace(self, is_soft=True)

    def sharpened(self, eta: Floats) -> Self:
        tilt = np.clip((self.y - eta) / self.width + self.tilt, -3, 3)
        return replace(self, width=self.width / 3, tilt=tilt)

    def rescaled(self, eta: Floats, n_observations: float) -> Self:
        spread = robust_spread(self.y - eta, self.shares, self.quantile, if_tied=1e-3)
        return replace(self, width=0.7 * n_observations**-0.25 * spread, tilt=0.0)


class Poisson(Loss):
    """``2 (y log(y / mu) - y + mu)`` with ``mu = exp(eta)``; the offset is the log of the exposure."""

    link = "log"

    @cached_property
    def _least(self) -> Floats:
        return xlogy(self.y, self.y) - self.y

    @cached_property
    def _least_mean(self) -> Floats:
        return _LEAST_CURVATURE * (self.y @ self.shares)[:, None] + 1e-100

    @cached_property
    def least_dispersion(self) -> float:
        """Counts that seem steadier than Poisson's are, as a rule, overfitted. Rates can have any scale."""
        return float(np.array_equal(self.y, np.round(self.y)))

    @property
    def resolution(self) -> float:
        return 1e-13 * self._mean(np.abs(self._least) + self.y) + 1e-90

    def start(self) -> Floats:
        rate = (self.y @ self.shares) / (np.exp(self.offset) * self.shares).sum()
        return np.zeros_like(self.y) + np.log(np.maximum(rate, 1e-100))[:, None] + self.offset

    def expand(self, eta: Floats) -> Expansion:
        means = np.exp(np.minimum(eta, 300))
        deviances = 2 * ((self._least - self.y * eta + means) @ self.shares)
        return self._bounded(deviances, self.y - means, means + self._least_mean)

    def slack(self, eta: Floats, dual: Floats) -> float:
        return 2 * self._mean(kl_div(np.maximum(self.y - dual, 0), np.exp(np.maximum(eta, -700))))

    def dispersions(self, expansion: Expansion) -> Floats:
        slopes = expansion.descent / self.shares
        return (slopes**2 / (np.maximum(self.y - slopes, 0) + self._least_mean)) @ self.shares


class Binomial(Loss):
    """Twice the log loss, where ``eta`` is the log odds of the second class."""

    link = "logit"
    has_dispersion = False

    def start(self) -> Floats:
        return np.zeros_like(self.y) + logit(np.clip(self.y @ self.shares, 1e-12, 1 - 1e-12))

    def expand(self, eta: Floats) -> Expansion:
        odds = np.exp(-np.abs(eta))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        deviances = 2 * ((np.maximum(eta, 0) - self.y * eta + np.log(1 + odds)) @ self.shares)
        slopes = self.y - np.where(eta > 0, likelier, rarer)
        return self._bounded(deviances, slopes, likelier * rarer + _LEAST_CURVATURE)

    def slack(self, eta: Floats, dual: Floats) -> float:
        return 2 * self._mean(_surprise(self.y - dual, eta))


class Multinomial(Loss):
    """Twice the log loss of ``softmax(eta)``; ``y`` has a row of indicators for each class."""

    link = "softmax"
    has_dispersion = False
    overshoot = 1.5

    def on(self, sample: Sample) -> Self:
        codes, shares, _ = _arrays(sample)
        return replace(self, y=(codes == np.arange(len(self.y))[:, None]).astype(np.float64), shares=shares)

    def start(self) -> Floats:
        return np.zeros_like(self.y) + np.log(np.maximum(self.y @ self.shares, 1e-12))[:, None]

    def expand(self, eta: Floats) -> Expansion:
        logs = log_softmax(eta, axis=0)
        means = np.exp(logs)
        deviances = -2 * np.vecdot(self.y * logs, self.shares)
        return self._bounded(deviances, self.y - means, means * (1 - means) + _LEAST_CURVATURE)

    def slack(self, eta: Floats, dual: Floats) -> float:
        means = np.maximum(self.y - dual, 0)
        return 2 * self._mean(xlogy(means, means) - means * log_softmax(eta, axis=0))

    def couplings(self, eta: Floats) -> Floats:
        return softmax(eta, axis=0)


@dataclass(frozen=True)
class LossSettings:
    """What the user asked for. With ``balance``, each of several responses is put in units of its spread."""

    name: str
    quantile: float = 0.5
    huber_threshold: float | None = None
    balance: bool = False

    def bind(self, sample: Sample) -> Loss:
        """The loss on a training sample whose weights are positive."""
        y, shares, offset = _arrays(sample)
        zeros, ones = np.zeros(len(y)), np.ones(len(y))
        if sample.classes is not None and len(sample.classes) > 2:
            count = len(sample.classes)
            return Multinomial(np.zeros((count, 0)), shares, 0.0, np.zeros(count), np.ones(count)).on(sample)
        if self.name in ("log_loss", "poisson"):
            return (Poisson if self.name == "poisson" else Binomial)(y, shares, offset, zeros, ones)
        # A value that y takes, so that a constant y becomes exactly zero, however large.
        location = np.partition(y, y.shape[1] // 2)[:, y.shape[1] // 2]
        y = y - location[:, None]
        unit = ones
        if self.balance and len(y) > 1:
            spread = np.sqrt((y - (y @ shares)[:, None]) ** 2 @ shares)
            unit = np.where(spread > 0, spread, 1.0)
        parts = (y / unit[:, None], shares, 0.0, location, unit)
        if self.name == "squared":
            return Squared(*parts)
        loss: Loss = Quantile(*parts, self.quantile, ones)
        if self.name == "huber":
            loss = Huber(
                *parts, ((self.huber_threshold or 1.0) / unit)[:, None], self.huber_threshold is None
            )
        return loss.rescaled(weighted_quantile(loss.y, shares, 0.5), sample.total_weight)


def weighted_quantile(values: Floats, shares: Floats, level: float | Floats) -> Floats:
    """A column that holds the quantile of each row."""
    weights = np.broadcast_to(shares, values.shape)
    return np.quantile(values, level + 1e-12, axis=1, weights=weights, method="inverted_cdf", keepdims=True)


def robust_spread(residuals: Floats, shares: Floats, level: float, if_tied: float) -> Floats:
    """For each row, the standard deviation of a normal sample that is as crowded around this quantile.

    At the median that is the scaled median absolute deviation. Where rows are tied there, it is ``if_tied``
    times the distance that holds nine tenths of all rows.
    """
    deviations, reach = np.abs(residuals - weighted_quantile(residuals, shares, level)), min(level, 1 - level)
    normal = (ndtri(level + reach / 2) - ndtri(level - reach / 2)) / 2
    spread, wide = weighted_quantile(deviations, shares, np.array([reach, 0.9]))
    mean = (deviations @ shares)[:, None]
    wide = np.where(wide > 1e-12 * mean, wide, np.where(mean > 0, mean, 1.0))
    return np.where(spread > 1e-5 * wide, spread / normal, if_tied * wide)


def _surprise(chances: Floats, odds: Floats) -> Floats:
    """The Kullback-Leibler divergence of coins with these chances from coins with these log odds."""
    chances = np.clip(chances, 1e-300, 1 - 1e-16)
    entropy = chances * np.log(chances) + (1 - chances) * np.log(1 - chances)
    return entropy + np.maximum(odds, 0) + np.log(1 + np.exp(-np.abs(odds))) - chances * odds


def _arrays(sample: Sample) -> tuple[Floats, Floats, Floats | float]:
    assert sample.y is not None
    offset = 0.0 if sample.exposure is None else np.log(sample.exposure)
    y = np.array(sample.y.reshape(len(sample.y), -1).T, order="C")
    return y, sample.weights / sample.total_weight, offset
