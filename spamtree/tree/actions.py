"""What to do with a cell: add a column to its polynomial, split it, or leave it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import inlined
from spamtree.overheads import spliced
from spamtree.tree.cells import Cells, Data, standardise
from spamtree.tree.features import gather
from spamtree.tree.least_squares import factorise, moments_of
from spamtree.tree.polynomials import Terms

STOP, IDLE_SPLIT, SPLIT, ADD = range(4)
"""An idle split does not pay for itself, and is made in the hope that its children's will."""

ADD_PRICE, _SPLIT_PRICE = 3.0, 1.5
"""For each coefficient that an action brings. Prices are in units of the noise variance."""

_LARGE_SHARE = 0.25  # in a cell with less of the rows, a new column costs more
_FORESIGHT = 0.5  # the share of its hope that a split is credited with
# Merits that differ by less than this share are tied, and the first stands: rounding decides nothing.
_TIE = 1e-5


class Rules(NamedTuple):
    """How a tree grows."""

    is_priced: bool
    """False for the paper's growth, which tries every column and goes by the drop in squared error alone."""
    max_level: int
    min_samples_split: float
    patience: int
    """How many idle splits may follow each other."""
    n_known: int
    """How many of the columns that the tree already uses get a trial in each cell."""
    exact_fit: float
    """A noise variance that counts as none."""


class Trial(NamedTuple):
    """The drop in squared error, and the coefficients gained, if a column is added or is split on."""

    add_drop: float
    add_rank: int
    split_drop: float
    split_rank: int
    lighter_side: float


@spliced
def try_column(
    data: Data,
    terms: Terms,
    cells: Cells,
    cell: int,
    rows: Ints,
    frame: Floats,
    slot: int,
    cut: int,
    rank: int,
) -> Trial:
    """Fit the frame's residuals with the column in ``slot``, on the cell and on each side of ``cut``."""
    node, n_responses, feature = cells.nodes[cell], len(data.responses), cells.active[cell, slot]
    is_new = slot == node["size"]
    size = node["size"] + is_new
    n_terms = terms.counts[size]
    if is_new and n_terms > 1:
        gather(data.source, cells.active[cell, slot:size], rows, frame[1 + n_responses + slot :])
        standardise(frame[1 + n_responses + slot], frame[0], cells.spans[cell, slot])
    near, far = _sides(data.codes, rows, feature, cut)
    one = moments_of(frame, near, terms, size, n_responses)
    other = moments_of(frame, far if is_new else far[:0], terms, size, n_responses)
    whole = np.empty((n_terms + n_responses, n_terms))
    for a in range(n_terms + n_responses):
        for b in range(min(a + 1, n_terms)):
            if is_new:
                whole[a, b] = one[a, b] + other[a, b]
            else:  # the cell's own moments are known, and its residuals are orthogonal to its terms
                known = cells.moments[node["offset"] + a * n_terms + b] if a < n_terms else 0.0
                other[a, b] = known - one[a, b] if a != b or known > (1 + 1e-6) * one[a, b] else 0.0
    lighter = min(one[0, 0], other[0, 0])
    add_drop, add_rank = factorise(whole, n_terms, n_responses) if is_new else (0.0, rank)
    one_drop, one_rank = factorise(one, n_terms, n_responses)
    other_drop, other_rank = factorise(other, n_terms, n_responses)
    return Trial(add_drop, add_rank - rank, one_drop + other_drop, one_rank + other_rank - rank, lighter)


@inlined
def _sides(codes: Ints, rows: Ints, feature: int, cut: int) -> tuple[Ints, Ints]:
    """The places among ``rows`` of the two sides of a cut, the shorter first."""
    left, right = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    n_left = 0
    for i in range(len(rows)):
        left[n_left] = right[i - n_left] = i  # writing both spares a branch that cannot be predicted
        n_left += codes[rows[i], feature] < cut
    left, right = left[:n_left], right[: len(rows) - n_left]
    return (left, right) if len(left) <= len(right) else (right, left)


@inlined
def entry_price(price: float, share: float) -> float:
    """What a column's first use costs in a cell that has a share of the rows.

    A noise column gets a chance in every cell, and the best of k chances gains about 2 log k more than one.
    With 3 in place of 2, its chances at all depths have a finite sum.
    """
    return price + 3 * max(np.log(_LARGE_SHARE / share), 0.0) if price > 0 else 0.0


@inlined
def weigh_priced(
    trial: Trial, hope: float, price: float, noise: float, freedom: float, may_split: bool
) -> tuple[int, float, float]:
    """The action that a trial earns, its merit net of the column's ``price`` and all others, and its drop.

    ``noise`` is the cell's variance summed over responses, estimated with ``freedom`` degrees of freedom.
    ``hope`` is what later splits might drop: constants gain nothing at once by halving a symmetric effect.
    Adding comes before splitting, since children would each have to pay for the column.
    """
    merit = _evidence(trial.add_drop, trial.add_rank, noise, freedom) - ADD_PRICE * trial.add_rank
    if trial.add_rank > 0 and merit > price:
        return ADD, merit - price, trial.add_drop
    drop = max(trial.split_drop, _FORESIGHT * hope)
    merit = _evidence(drop, trial.split_rank, noise, freedom) - _SPLIT_PRICE * trial.split_rank - price
    if not may_split or (price > 0 and merit < (ADD_PRICE - _SPLIT_PRICE) * trial.split_rank):
        return STOP, 0.0, 0.0
    return SPLIT if merit > 0 else IDLE_SPLIT, merit, drop


@inlined
def _evidence(drop: float, rank: int, noise: float, freedom: float) -> float:
    """Twice the log likelihood ratio with Bartlett's correction, which is about chi-squared on noise."""
    if freedom < rank + 1:
        return 0.0
    return -(freedom - rank / 2) * np.log(max(1.0 - drop / (noise * freedom), 1e-9))


@inlined
def least_rows(n_terms: int) -> float:
    """In the paper's growth, every fit keeps about two rows for each term."""
    return 2 * n_terms - 1 - 1e-6


@inlined
def weigh_drops(
    trial: Trial, n_terms: int, may_split: bool, is_random: bool, draw: float
) -> tuple[int, float]:
    """The paper's action for a column, and the drop that stands for both of the column's actions.

    To add and split always drops more than to add alone, so a greedy search takes just the first step of
    the two when that brings half of the drop.
    """
    add = trial.add_drop if trial.add_rank > 0 else 0.0
    split = trial.split_drop if may_split and trial.lighter_side > least_rows(n_terms) else 0.0
    if add + split == 0.0:
        return STOP, 0.0
    if is_random:
        return ADD if draw * (add + split) < add else SPLIT, add + split
    return ADD if 2 * add >= split else SPLIT, max(add, split)


@inlined
def is_better(action: int, merit: float, best_action: int, best_merit: float, is_priced: bool) -> bool:
    if action == STOP or best_action == STOP or (is_priced and action != best_action):
        return action > best_action
    return merit > best_merit + _TIE * abs(best_merit)
