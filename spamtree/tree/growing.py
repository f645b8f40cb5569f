"""Growing a tree, breadth first, further than any useful penalty will keep it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.overheads import called, spliced, uncounted, widened
from spamtree.tree.actions import (
    ADD,
    IDLE_SPLIT,
    SPLIT,
    STOP,
    Rules,
    entry_price,
    is_better,
    least_rows,
    try_column,
    weigh_drops,
    weigh_priced,
)
from spamtree.tree.cells import LEAF, Cells, Data, allocate, describe, moments_within, place
from spamtree.tree.least_squares import NEGLIGIBLE, back_substitute, factorise, subtract_fit
from spamtree.tree.polynomials import Terms
from spamtree.tree.survey import NO_CUT, find_cuts, promise, shortlist

MAX_BYTES = 1 << 30
NO_OPENING = -1

_ENTRIES_PER_CALL = 20_000_000  # then Python gets a turn, so that Ctrl-C works
_PARENT_FREEDOM = 5.0  # rows' worth of the parent's noise variance in a child's estimate
_N_NEW = 2  # columns that the cell does not use yet get a trial if they rank this high
_HURDLE = 0.4  # and promise this share of their price
# With this many rows the survey ranks well and trials are dear, so the first column that pays is added.
_MANY_ROWS = 4_000
# In a long table, a cell that fits in the processor's cache has its whole subtree grown while it is there.
_LONG_TABLE, _CACHED_ROWS = 200_000, 70_000
_DONE = -1


class Growth(NamedTuple):
    """What a tree's growth reads and changes, besides its cells."""

    order: Ints
    """The rows, with those of each cell together."""
    entry_prices: Floats
    """What each column's first use costs; zero once it is used."""
    shifts: Ints
    residuals: Floats
    """Those of the leaves so far, times the roots of the weights, by response and row."""
    opening: int
    """A column on which the root must split."""
    draws: Floats
    """Uniform numbers, from which each choice of a randomized search takes a run. Others have none."""


def grow(data: Data, terms: Terms, rules: Rules, growth: Growth, root: Ints, n_forced: int) -> Cells:
    """Grow a tree whose root starts with some columns, the first ``n_forced`` of them for good."""
    n_responses, width = len(data.responses), min(data.codes.shape[1], len(terms.counts) - 1)
    largest = int(terms.counts[width] * (terms.counts[width] + n_responses))
    cells = allocate(128, width, n_responses, 2 * largest + 8192)
    for name, value in (("stop", len(growth.order)), ("size", len(root)), ("inherited", n_forced)):
        cells.nodes[name][0] = value
    cells.active[0, : len(root)] = root
    cell, last, n_cells, n_moments = 0, 0, 1, 0
    while cell != _DONE:
        if n_cells + 2 > len(cells.nodes) or n_moments + largest > len(cells.moments):
            _resize(
                cells, max(2 * n_cells, len(cells.nodes)), max(2 * n_moments + largest, len(cells.moments))
            )
        progress = cell, last, n_cells, n_moments
        cell, last, n_cells, n_moments = _advance(data, terms, rules, growth, cells, progress)
    _resize(cells, n_cells, n_moments)
    return cells


def _resize(cells: Cells, n_cells: int, n_moments: int) -> None:
    """In place, which is safe because no view of these arrays exists yet."""
    lengths = (n_cells, n_cells, n_cells, n_cells, n_moments)
    if sum(array.strides[0] * length for array, length in zip(cells, lengths, strict=True)) > MAX_BYTES:
        raise ValueError(
            f"The growing tree needs more than its limit of {MAX_BYTES >> 30} GiB. "
            "Raise min_samples_split, or lower degree or max_level."
        )
    for array, length in zip(cells, lengths, strict=True):
        array.resize((length, *array.shape[1:]), refcheck=False)


@compiled
def _advance(
    data: Data, terms: Terms, rules: Rules, growth: Growth, cells: Cells, progress: tuple[int, int, int, int]
) -> tuple[int, int, int, int]:
    """Act on cells in turn, until none is left or room or time runs out."""
    cell, last, n_cells, n_moments = progress
    data, terms, growth, cells = uncounted((data, terms, growth, cells))
    n_responses, entries = len(data.responses), 0
    most = terms.counts[cells.active.shape[1] - 1]
    while cell != _DONE and entries < _ENTRIES_PER_CALL:
        if n_cells + 2 > len(cells.nodes) or n_moments + most * (most + n_responses) > len(cells.moments):
            break
        node = cells.nodes[cell]
        node["left"], node["offset"] = LEAF, n_moments
        rows, n_terms = growth.order[node["start"] : node["stop"]], terms.counts[node["size"]]
        frame = describe(data, terms, cells, cell, rows)
        action, slot, cut, bit = _choose(data, terms, rules, growth, cells, cell, rows, frame)
        entries += (
            (len(rows) + 50) * (data.codes.shape[1] + n_terms) * (1 if rules.is_priced else 8 + n_terms)
        )
        if action != STOP:
            growth.entry_prices[cells.active[cell, slot]] = 0.0
        if action == ADD:
            node["size"] += 1
            continue
        if action == STOP:
            for response in range(n_responses):
                for i in range(len(rows)):
                    growth.residuals[response, rows[i]] = frame[1 + response, i]
        else:
            node["left"], node["slot"], node["cut"] = n_cells, slot, cut
            _split(data.codes, rules, cells, cell, rows, bit, action == IDLE_SPLIT)
            last = _enqueue(cells, cell, last, len(rows) <= _CACHED_ROWS and len(growth.order) > _LONG_TABLE)
            n_cells += 2
        cell, n_moments = node["next"] or _DONE, n_moments + n_terms * (n_terms + n_responses)
    return cell, last, n_cells, n_moments


@inlined
def _enqueue(cells: Cells, cell: int, last: int, is_urgent: bool) -> int:
    """Queue a cell's children right after it, or else at the end. Returns the new end."""
    before, left = cell if is_urgent else last, cells.nodes[cell]["left"]
    cells.nodes[left]["next"], cells.nodes[left + 1]["next"] = left + 1, cells.nodes[before]["next"]
    cells.nodes[before]["next"] = left
    return left + 1 if before == last else last


@spliced
def _choose(
    data: Data, terms: Terms, rules: Rules, growth: Growth, cells: Cells, cell: int, rows: Ints, frame: Floats
) -> tuple[int, int, int, int]:
    """The best action, its column's slot, and its cut with that cut's bit. Leaves residuals in the frame."""
    node = cells.nodes[cell]
    rank, freedom = _fit(terms, cells, cell, frame)
    size, weight, noise, n_slots = node["size"], node["weight"], node["noise"], len(terms.counts) - 1
    may_split, may_add = weight >= rules.min_samples_split, len(terms.stem) > 1 and size < n_slots
    if len(rows) < 2 or noise <= rules.exact_fit or weight < 2 * rank or not (may_split or may_add):
        return STOP, 0, 0, 0
    cuts, bits = find_cuts(data.codes, rows, growth.shifts)
    candidates, scores = _candidates(data.codes, rules, growth, cells, cell, rows, frame, cuts, bits)
    share, is_random = weight / cells.nodes[0]["weight"], len(growth.draws) > 0
    best_action, best_merit, best = widened(STOP), 0.0, widened(0)
    for feature in candidates:
        slot, turn = place(cells.active[cell], size, feature), 2 * ((cell * 16 + size) * len(cuts) + feature)
        is_adding = best_action == ADD and rules.is_priced
        if slot == n_slots or (slot < size and (is_adding or not may_split)):
            continue
        n_terms = terms.counts[max(size, slot + 1)]
        if not rules.is_priced and weight < least_rows(n_terms) * (1 if may_add and slot == size else 2):
            continue
        trial = try_column(data, terms, cells, cell, rows, frame, slot, cuts[feature], rank)
        if rules.is_priced:
            price = entry_price(growth.entry_prices[feature], share)
            hope = scores[feature] if len(terms.stem) == 1 else 0.0
            action, merit, drop = weigh_priced(trial, hope, price, noise, freedom, may_split)
        else:
            draw = growth.draws[(turn + 1) % len(growth.draws)] if is_random else 0.0
            action, drop = weigh_drops(trial, n_terms, may_split, is_random, draw)
            merit = drop
        if is_random:  # the first of exponential clocks to ring does so in proportion to its rate
            merit = -drop / np.log(growth.draws[turn % len(growth.draws)])
        if is_better(action, merit, best_action, best_merit, rules.is_priced):
            best_action, best_merit, best = action, merit, feature
        if best_action == ADD and rules.is_priced and weight > _MANY_ROWS and not is_random:
            break
    has_opening = cell == 0 and growth.opening != NO_OPENING and cuts[growth.opening] != NO_CUT
    if has_opening and best_action != ADD and may_split:
        best_action, best = SPLIT, growth.opening
    slot = place(cells.active[cell], size, best)
    if (
        best_action == STOP
        or slot == n_slots
        or (best_action == IDLE_SPLIT and node["idle"] >= rules.patience)
    ):
        return STOP, 0, 0, 0
    return best_action, slot, cuts[best], bits[best]


@spliced
def _fit(terms: Terms, cells: Cells, cell: int, frame: Floats) -> tuple[int, float]:
    """Put residuals in the frame and the noise in the node. Returns the rank and the degrees of freedom."""
    node = cells.nodes[cell]
    factor, kept = moments_within(cells, terms, cell, (1 << node["size"]) - 1)
    n_responses = len(factor) - len(kept)
    explained, rank = factorise(factor, len(kept), n_responses)
    back_substitute(factor, len(kept), n_responses)
    subtract_fit(frame, terms, len(kept), n_responses, factor)
    borrowed = _PARENT_FREEDOM if cell > 0 else 0.0
    error, freedom = max(node["total"] - explained, 0.0), max(node["weight"] - rank + borrowed, 1e-9)
    is_exact = error <= NEGLIGIBLE * node["total"]
    node["noise"] = 0.0 if is_exact else (error + borrowed * cells.nodes[node["parent"]]["noise"]) / freedom
    return rank, freedom


@spliced
def _candidates(
    codes: Ints,
    rules: Rules,
    growth: Growth,
    cells: Cells,
    cell: int,
    rows: Ints,
    frame: Floats,
    cuts: Ints,
    bits: Ints,
) -> tuple[Ints, Floats]:
    """The columns that get a trial, and if there was a survey, each column's promise."""
    node, hurdles = cells.nodes[cell], np.empty(len(cuts))
    if not rules.is_priced:
        every, count = np.empty(len(cuts), np.int64), 0
        for feature in range(len(cuts)):
            every[count] = feature
            count += cuts[feature] != NO_CUT
        return every[:count], hurdles[:0]
    scores = promise(codes, rows, growth.shifts, bits, frame, len(growth.residuals))
    for feature in range(len(cuts)):
        scores[feature] = max(scores[feature], 1e-6 * node["noise"])  # so that rounding orders nothing
        hurdles[feature] = _HURDLE * node["noise"] * growth.entry_prices[feature]
    return shortlist(scores, cuts, hurdles, cells.active[cell, : node["size"]], rules.n_known, _N_NEW), scores


@called
def _split(codes: Ints, rules: Rules, cells: Cells, cell: int, rows: Ints, bit: int, is_idle: bool) -> None:
    """Make the two children of a cell, and share its rows between them."""
    node = cells.nodes[cell]
    feature, level = cells.active[cell, node["slot"]], rules.max_level - bit
    if not rules.is_priced:
        # The paper halves the cell itself, even if that leaves one half empty on the way to the cut.
        level = 1 + _times_halved(cells, cell, feature)
        bit = rules.max_level - level
        node["cut"] = ((codes[rows[0], feature] >> bit) | 1) << bit
    right, n_left = np.empty(len(rows), np.int64), 0
    for i in range(len(rows)):
        row = rows[i]
        rows[n_left] = right[i - n_left] = row
        n_left += codes[row, feature] < node["cut"]
    for i in range(n_left, len(rows)):
        rows[i] = right[i - n_left]
    for side in range(2):
        child = cells.nodes[node["left"] + side]
        child["parent"], child["level"] = cell, max(node["level"], level)
        child["idle"] = node["idle"] + 1 if is_idle else 0
        child["size"] = child["inherited"] = max(node["size"], node["slot"] + 1)
        child["start"] = node["start"] + side * n_left
        child["stop"] = node["stop"] if side else node["start"] + n_left
        for slot in range(child["size"]):
            cells.active[node["left"] + side, slot] = cells.active[cell, slot]


@inlined
def _times_halved(cells: Cells, cell: int, feature: int) -> int:
    count = 0
    while cell > 0:
        parent = cells.nodes[cell]["parent"]
        count += cells.active[cell, cells.nodes[parent]["slot"]] == feature
        cell = parent
    return count
