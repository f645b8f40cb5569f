"""How graph paths are set up and judged, on both sides of a comparison. It does not import spamtree."""

import numpy as np

N_ALPHAS, MIN_RATIO = 30, 0.1
CHECKED_POINTS = [9, 19, 29]


def glasso_violation(correlation, precision, alpha):
    """The largest entry of the least subgradient of the graphical lasso's objective at ``precision``."""
    precision = (precision + precision.T) / 2
    excess = np.linalg.inv(precision) - correlation
    signs = np.sign(precision) * (1 - np.eye(len(precision)))
    return np.where(precision != 0, np.abs(excess - alpha * signs), np.abs(excess) - alpha).max()
