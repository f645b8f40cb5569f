"""From a fit to its posterior. A penalised fit is read as the ridge regression that it solves."""

from __future__ import annotations

import numpy as np
from scipy.linalg import block_diag

from spamtree.additive.bases.coded import Coded, evaluate, gram, spans
from spamtree.additive.losses import weighted_quantile
from spamtree.additive.path import AdditiveFit, AdditivePath
from spamtree.additive.posterior import Piece, Posterior
from spamtree.additive.refit.stepwise import MAX_COEFFICIENTS
from spamtree.arrays import Floats

_N_QUANTILES = 1_001


def posterior_of(problem: AdditivePath, fit: AdditiveFit, is_linear_beyond: bool) -> Posterior | None:
    """The posterior of a finished fit, in the user's units; None if it has too many coefficients."""
    n_observations = problem.sample.total_weight
    freedom = max(n_observations - 1 - fit.freedom().sum() / len(fit.intercept), 1.0)
    if fit.smooth and fit.smoother:
        loss, smooth = fit.smoother.loss, fit.smooth
        pieces = [Piece(term.column, term.basis, term.means, span) for term, span in smooth.spans.items()]
        predictor = fit.smoother.predictor(smooth.terms, smooth.coefficients)
        inverses = np.array([ridge.root.T @ ridge.root for ridge in smooth.ridges])
    elif fit.solution.coefficients.shape[1] <= MAX_COEFFICIENTS:
        loss = problem.loss
        pieces, predictor, inverses = _as_ridge(problem, fit)
    else:
        return None
    dispersions = np.ones(len(predictor))
    if loss.has_dispersion:
        dispersions = loss.dispersions(loss.expand(predictor)) * loss.unit**2 * n_observations / freedom
    quantiles = None
    if loss.link == "identity" and not loss.is_quadratic:
        levels = np.linspace(0, 1 - 1e-9, _N_QUANTILES)
        quantiles = weighted_quantile(loss.y - predictor, loss.shares, levels)[..., 0] * loss.unit
    covariances = inverses * (dispersions / n_observations)[:, None, None]
    return Posterior(
        pieces, covariances, dispersions, freedom, quantiles, problem.features.schema, is_linear_beyond
    )


def _as_ridge(problem: AdditivePath, fit: AdditiveFit) -> tuple[list[Piece], Floats, Floats]:
    solution, loss = fit.solution, problem.loss
    design, columns = solution.design, solution.selected.tolist()
    blocks = [Coded.constant(len(loss.shares)), *map(design.coded, columns)]
    rows = np.column_stack([solution.intercept, solution.coefficients])
    predictor = np.array([evaluate(blocks, row) for row in rows]) + loss.offset
    ridges = np.diag(np.concatenate([[0.0], solution.ridges()]))
    inverses = [
        np.linalg.pinv(gram(blocks, row) + ridges, hermitian=True) for row in loss.expand(predictor).curvature
    ]
    # The features are shared between columns, so the rotation goes into the covariance instead.
    rotation = block_diag(np.ones((1, 1)), *map(design.rotation, columns))
    bases = [design.features.basis(j) for j in columns]
    places = spans([blocks[0], *bases])[1:]
    pieces = list(map(Piece, columns, bases, map(design.feature_means, columns), places))
    return pieces, predictor, rotation.T @ np.array(inverses) @ rotation
