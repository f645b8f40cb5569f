"""The latent correlation of coarse steps of a Gaussian: binary or ordinal columns, or mostly one value.

A column's standardised score is a step function of its latent z, with Hermite coefficients a_1, a_2, ...
By Mehler's formula two scores have correlation ``sum_m a_m b_m rho^m``, and we solve that for rho. For two
binary columns this is the tetrachoric correlation, and otherwise a moment form of the polychoric or
polyserial one.
"""

import numpy as np
from scipy import special

from spamtree.arrays import Floats
from spamtree.compiling import compiled
from spamtree.graph.marginals import EmpiricalMarginal

N_TERMS = 128


def hermite_coefficients(scores: Floats, weights: Floats) -> Floats:
    """The first coefficients of a column of standardised scores, seen as a step function of a normal z."""
    marginal = EmpiricalMarginal.of(scores, weights)
    cuts = special.ndtri(np.clip(marginal.below[1:-1] / marginal.below[-1], 1e-15, 1 - 1e-15))
    jumps = np.diff(marginal.values)
    # Steps less than 0.02 apart act as one, which bounds the work on a long column.
    _, group = np.unique(np.rint(50 * cuts), return_inverse=True)
    merged = np.bincount(group, jumps)
    return _expand(np.bincount(group, jumps * cuts) / merged, merged.astype(np.float64))


@compiled
def _expand(cuts: Floats, jumps: Floats) -> Floats:
    """A unit step at t has ``a_m = phi(t) h_(m-1)(t) / sqrt(m)``, for orthonormal Hermite polynomials h."""
    coefficients = np.empty(N_TERMS)
    for m in range(N_TERMS):
        coefficients[m] = 0.0
    for i in range(len(cuts)):
        previous, current = 0.0, jumps[i] * np.exp(-0.5 * cuts[i] * cuts[i]) / np.sqrt(2 * np.pi)
        for m in range(N_TERMS):
            coefficients[m] += current / np.sqrt(m + 1.0)
            previous, current = current, (cuts[i] * current - np.sqrt(m) * previous) / np.sqrt(m + 1.0)
    return coefficients


@compiled
def disattenuate(observed: Floats, counts: Floats, own: Floats, others: Floats) -> None:
    """Turn one column's correlations with the ``others``, each from ``counts`` rows, into latent ones.

    An empty cell in a table of two rare items would give -1. So the slope gains a term of order 1/n, which
    near zero acts as a normal prior on rho with variance 1/2.
    """
    for k in range(len(observed)):
        other, slope = others[k], own[0] * others[k, 0]
        if slope <= 0.0 or counts[k] <= 0.0:
            observed[k] = 0.0
            continue
        prior = 2.0 / (counts[k] * slope)
        low, high, rho = -1.0, 1.0, max(-0.9, min(0.9, observed[k] / (slope + prior)))
        for _ in range(50):
            error, derivative, power = prior * rho - observed[k], prior, 1.0
            for m in range(N_TERMS):
                term = own[m] * other[m] * power
                error, derivative, power = error + term * rho, derivative + term * (m + 1), power * rho
                if abs(power) < 1e-12:
                    break
            low, high = (low, rho) if error > 0.0 else (rho, high)
            step = error / derivative
            if abs(step) < 1e-11:
                break
            rho = rho - step if low < rho - step < high else 0.5 * (low + high)
        observed[k] = rho
