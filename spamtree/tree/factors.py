"""Scores for the levels of factors, which give a tree an order to split them in and a number to fit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.tree.features import Features
from spamtree.tree.grower import Grower
from spamtree.tree.training import Training

_ROUNDS = 4
_PILOT_SPLIT = 40
_MOST_SHRINKAGE = 50.0
_TIE_BREAK = 1e-7


def score_factors(training: Training) -> Training:
    """Score each level by its effect on the responses, given the other factors and the numeric columns.

    With several responses the score is the effects' first principal component.
    """
    is_factor = training.sample.table.schema.is_factor[training.features.columns]
    if not is_factor.any():
        return training
    factors, weights = np.flatnonzero(is_factor).tolist(), training.sample.weights[training.rows]
    levels: list[Ints] = [training.values(feature).astype(np.int32) for feature in factors]
    effects = _backfit(levels, _residuals(training, np.flatnonzero(~is_factor)), weights)
    recipes, scores = training.features.recipes.copy(), training.features.scores.copy()
    ranges, n_levels = training.ranges.copy(), training.n_levels.copy()
    for feature, codes, effect in zip(factors, levels, effects, strict=True):
        recipe = recipes[feature]
        n_labels = len(training.sample.table.schema[recipe["column"]].levels)
        counts = _totals(codes, weights, n_labels + 1)  # the last level is the gap
        own = np.full(n_labels + 1, np.nan)
        own[counts > 0] = _one_score(effect[:, np.flatnonzero(counts)], counts[counts > 0])
        scores[recipe["first_score"] :][:n_labels], recipe["fill"] = own[:-1], own[-1]
        ranges[:, feature], n_levels[feature] = (np.nanmin(own), np.nanmax(own)), np.count_nonzero(counts)
    return replace(training, features=Features(recipes, scores), ranges=ranges, n_levels=n_levels)


def _residuals(training: Training, numeric: Ints) -> Floats:
    """What a coarse tree on the numeric features leaves."""
    if len(numeric) == 0:
        return training.responses[:, training.rows]
    pilot = replace(training.keeping(numeric), penalty_weights=np.ones(len(training.penalty_weights)))
    least = max(_PILOT_SPLIT, training.sample.total_weight / 16)
    grower = Grower(pilot, pilot.data("quantile"), least, patience=0)
    residuals = grower.tree(1, grower.entry_prices())[1]
    return residuals[:, training.rows] / np.sqrt(training.sample.weights[training.rows])


def _backfit(levels: list[Ints], residuals: Floats, weights: Floats) -> list[Floats]:
    """Additive effects by response and level, each factor's shrunk as its variance components suggest."""
    effects = [np.zeros((len(residuals), codes.max() + 1)) for codes in levels]
    for _ in range(_ROUNDS if len(levels) > 1 else 1):
        for codes, effect in zip(levels, effects, strict=True):
            residuals += effect[:, codes]
            counts = _totals(codes, weights)
            sums = np.array([_totals(codes, weights * line) for line in residuals])
            total = float((residuals**2).sum(axis=0) @ weights)
            effect[:] = sums / (counts + _shrinkage(sums[:, counts > 0], counts[counts > 0], total))
            residuals -= effect[:, codes]
    return effects


def _totals(codes: Ints, values: Floats, n_levels: int = 0) -> Floats:
    return np.bincount(codes, values, n_levels).astype(float, copy=False)


def _shrinkage(sums: Floats, counts: Floats, total: float) -> float:
    """The variance within levels over that between them: the rows' worth by which a mean is pulled to 0."""
    between = float((sums**2 / counts).sum())
    noise = max(total - between, 0.0) / max(counts.sum() - len(counts), 1.0)
    signal = (between - len(counts) * noise) / counts.sum()
    return max(noise / signal, 1e-12) if signal * _MOST_SHRINKAGE > noise else _MOST_SHRINKAGE


def _one_score(effects: Floats, counts: Floats) -> Floats:
    """Distinct scores of unit variance, so that levels that only act with another column can be parted."""
    centred = effects - (effects @ counts / counts.sum())[:, None]
    direction = np.linalg.svd(centred * np.sqrt(counts), full_matrices=False)[0][:, 0]
    scores = direction @ centred * (-1 if direction.sum() < 0 else 1)
    spread = np.sqrt(scores**2 @ counts / counts.sum())
    if spread < _TIE_BREAK:
        return np.arange(len(scores), dtype=float)
    scores /= spread
    is_tied = np.diff(np.sort(scores)).min() < _TIE_BREAK / len(scores)
    return scores + is_tied * np.linspace(0, _TIE_BREAK, len(scores))
