"""From a fit to its posterior. A penalised fit is read as the ridge regression that it solves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from spamtree.additive.bases.coded import Coded, evaluate, gram, spans
from spamtree.additive.fit import AdditiveFit
from spamtree.additive.losses import weighted_quantile
from spamtree.additive.path import AdditivePath
from spamtree.additive.posterior import Noise, Piece, Posterior
from spamtree.additive.refit.ridge import Ridge
from spamtree.additive.refit.smoother import Smooth, Smoother
from spamtree.additive.refit.stepwise import MAX_COEFFICIENTS
from spamtree.arrays import Bools, Floats, Ints

_N_QUANTILES = 1_001
# A coefficient whose ridge is this many times the data's precision is taken to be unrelated to the others.
_CRUSHING_RIDGE = 50.0
# Smoothing weights, over the data's precision along a group's first direction.
_WEIGHT_GRID = np.geomspace(1e-12, 1e3, 121)

Parts = tuple[list[Piece], Floats, Callable[[], Floats]]
"""A fit's features, its predictor in training, and a way to its covariances over the dispersion a row."""


def posterior_of(
    problem: AdditivePath, fit: AdditiveFit, held_out_loss: float | None, is_linear_beyond: bool
) -> Posterior | None:
    """The posterior of a finished fit, in the user's units; None if it has too many coefficients."""
    if fit.smooth and fit.smoother:
        loss, (pieces, predictor, inverses) = fit.smoother.loss, _of_refit(fit.smooth, fit.smoother)
    elif fit.solution.coefficients.shape[1] <= MAX_COEFFICIENTS:
        loss, (pieces, predictor, inverses) = problem.loss, _of_penalised(problem, fit)
    else:
        return None
    count, expansion = problem.sample.total_weight, loss.expand(predictor)
    freedom = max(count - 1 - fit.freedom().sum() / len(predictor), 1.0)
    dispersions = np.ones(len(predictor))
    if loss.has_dispersion:
        dispersions = loss.dispersions(expansion) * count / freedom
    missed = np.zeros(len(predictor))
    if held_out_loss is not None:
        expected = loss.deviances(predictor, expansion).sum() + 2 * dispersions.sum() * (1 - freedom / count)
        shares = dispersions / (dispersions.sum() + 1e-300)
        missed = max(held_out_loss - expected, 0) * shares / expansion.curvature.sum(axis=1)
    quantiles = None
    if loss.link == "identity" and not loss.is_quadratic:
        levels = np.linspace(0, 1 - 1e-9, _N_QUANTILES)
        quantiles = weighted_quantile(loss.y - predictor, loss.shares, levels)[..., 0] * loss.unit
    noise = Noise(dispersions * loss.unit**2, freedom, quantiles)
    schema = problem.features.schema
    return Posterior(pieces, inverses, count, missed * loss.unit**2, noise, schema, is_linear_beyond)


def _of_refit(smooth: Smooth, smoother: Smoother) -> Parts:
    pieces = [Piece(term.column, term.basis, term.means, span) for term, span in smooth.spans.items()]
    groups = np.concatenate([np.zeros(0, np.intp), *(term.groups for term in smooth.terms)])
    predictor = smoother.predictor(smooth.terms, smooth.coefficients)
    return pieces, predictor, partial(_over_weights, smooth.ridges, groups)


def _over_weights(ridges: Sequence[Ridge], groups: Ints) -> Floats:
    """Each ridge's inverse, widened since its smoothing weights are estimates.

    Without this, a curvature or a gap's effect that is estimated at zero would be claimed to be known.
    """
    inverses = np.array([ridge.root.T @ ridge.root for ridge in ridges])
    ends = 1 + np.cumsum(groups)
    for inverse, ridge in zip(inverses, ridges, strict=True):
        parts = [
            _widening(inverse, ridge, slice(end - size, end)) for end, size in zip(ends, groups, strict=True)
        ]
        factor = np.concatenate([inverse[:, :0], *parts], axis=1)
        inverse += factor @ factor.T
    return inverses


def _widening(inverse: Floats, ridge: Ridge, span: slice) -> Floats:
    """L such that adding ``L L'`` to the inverse averages it over one group's weight w, the others held.

    Along each eigenvector of the group's block the data have a precision p and a score u. The coefficient
    is then ``u / (p + w)`` with the variance ``1 / (p + w)``, and the evidence for w has a closed form. The
    prior is flat in the group's degrees of freedom. All other coefficients follow by regression.
    """
    weight = ridge.ridges[span.start]
    variances, directions = np.linalg.eigh(inverse[span, span])
    variances = np.maximum(variances, 1e-14 * variances[-1])
    precisions, fitted = np.maximum(1 / variances - weight, 0), ridge.coefficients[span] @ directions
    if precisions[0] <= 1e-9 * weight:
        return inverse[:, :0]
    weights = precisions[0] * _WEIGHT_GRID[:, None]
    spreads = 1 / (precisions + weights)
    moves = (fitted / variances * spreads - fitted) * np.sqrt(ridge.precision)
    costs = (np.log1p(precisions / weights) - moves * fitted / variances * np.sqrt(ridge.precision)).sum(
        axis=1
    )
    chances = np.exp((costs.min() - costs) / 2) * (precisions * weights * spreads**2).sum(axis=1)
    chances /= chances.sum()
    excess = np.diag(chances @ spreads - variances) + (moves.T * chances) @ moves
    sizes, axes = np.linalg.eigh(excess / np.sqrt(np.outer(variances, variances)))
    return inverse[:, span] @ (directions / np.sqrt(variances)) @ (axes * np.sqrt(np.maximum(sizes, 0)))


def _of_penalised(problem: AdditivePath, fit: AdditiveFit) -> Parts:
    solution, loss = fit.solution, problem.loss
    design, columns = solution.design, solution.selected.tolist()
    blocks = [Coded.constant(len(loss.shares)), *map(design.coded, columns)]
    rows = np.column_stack([solution.intercept, solution.coefficients])
    predictor = np.array([evaluate(blocks, row) for row in rows]) + loss.offset
    expansion = loss.expand(predictor)
    ridges = np.append(0.0, solution.ridges())
    is_free = ridges < _CRUSHING_RIDGE * solution.curvatures.max()
    free = [
        Coded(b.table.compress(is_free[span], axis=1), b.codes)
        for b, span in zip(blocks, spans(blocks), strict=True)
    ]
    grams = np.array([gram([block for block in free if block.width], row) for row in expansion.curvature])
    dispersions = loss.dispersions(expansion) if loss.has_dispersion else np.ones(len(rows))
    scores = rows * np.sqrt(problem.sample.total_weight / (dispersions + 1e-300))[:, None]
    bases = [design.features.basis(j) for j in columns]
    places = spans([blocks[0], *(Coded(basis.table) for basis in bases)])[1:]
    pieces = list(map(Piece, columns, bases, map(design.feature_means, columns), places))
    return (
        pieces,
        predictor,
        partial(_with_bias, grams, is_free, ridges, scores, [*map(design.rotation, columns)]),
    )


def _with_bias(
    grams: Floats, is_free: Bools, ridges: Floats, scores: Floats, rotations: list[Floats]
) -> Floats:
    """Each output's inverse, widened by how far the penalty pulls its coefficients.

    ``grams`` covers the coefficients that are free, and ``scores`` are all of them in units of a mean's
    standard error.
    """
    free = np.flatnonzero(is_free)
    inverses = np.eye(len(ridges)) / (grams[:, :1, :1] + ridges)
    inverses[:, free[:, None], free] = np.linalg.pinv(grams + np.diag(ridges[free]), hermitian=True)
    pulls = inverses @ (ridges * scores)[:, :, None]
    # The features are shared between columns, so the rotation goes into the covariance instead.
    rotation = block_diag(np.ones((1, 1)), *rotations)
    return rotation.T @ (inverses + pulls @ pulls.mT) @ rotation
