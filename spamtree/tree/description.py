"""A fitted tree in the user's own names and units: as plain data, and as words."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from spamtree.inputs import Column, Schema
from spamtree.tree.cells import LEAF
from spamtree.tree.features import FLAG, SCORE
from spamtree.tree.flat import UNUSED
from spamtree.tree.model import Model
from spamtree.tree.polynomials import monomials, terms_of

Bounds = dict[int, tuple[float, float]]
"""For some features, the interval (above, up to and including] that a cell covers."""

_MOST_LABELS = 8
_DIGITS = 4
_UNSEEN_SHIFT = 2e-3  # a centre within this share of its span from zero is not written
_DAYS_WITHOUT_HOURS = 200


def regions(model: Model) -> Iterator[tuple[int, Bounds]]:
    """Each leaf of a single tree with its region, from left to right."""
    stack: list[tuple[int, Bounds]] = [(0, {})]
    while stack:
        index, bounds = stack.pop()
        left, feature, threshold, leaf = model.trees.nodes[index].item()
        if left == LEAF:
            yield leaf, bounds
            continue
        low, high = bounds.get(feature, (-math.inf, math.inf))
        stack.append((left + 1, bounds | {feature: (max(low, threshold), high)}))
        stack.append((left, bounds | {feature: (low, min(high, threshold))}))


class Description:
    """Names the features of a model, and writes out its conditions and equations."""

    def __init__(self, model: Model, schema: Schema, response_names: Sequence[str]) -> None:
        self.model, self.response_names = model, list(response_names)
        self.columns: list[Column] = [schema[j] for j in model.features.columns]
        self.names = [self._name(feature) for feature in range(len(self.columns))]

    def to_dict(self) -> dict[str, Any]:
        """See `DyadicTreeRegressor.to_dict`."""
        leaves = [self._leaf(leaf, bounds) for leaf, bounds in regions(self.model)]
        return {
            "responses": self.response_names,
            "variables": {name: self._variable(feature) for feature, name in enumerate(self.names)},
            "leaves": sorted(leaves, key=lambda leaf: leaf["leaf"]),
        }

    def region(self, bounds: Bounds) -> str:
        """A leaf's conditions in words."""
        return " and ".join(self.condition(feature, *ends) for feature, ends in bounds.items()) or "all rows"

    def condition(self, feature: int, low: float, high: float) -> str:
        """In words, that a feature is above ``low`` and at most ``high``."""
        column, recipe = self.columns[feature], self.model.features.recipes[feature]
        if recipe["kind"] == FLAG:
            return f"{column.name} is {'missing' if low >= 0 else 'known'}"
        has_gaps = low < recipe["fill"] <= high
        if recipe["kind"] == SCORE:
            labels = [str(label) for label, score in self.scores(feature).items() if low < score <= high]
            return f"{column.name} in {{{_some(labels + ['missing'] * bool(has_gaps))}}}"
        span = float(np.ptp(self.model.ranges[:, feature]))
        above, up_to = (_value(column, end, min(span, high - low)) for end in (low, high))
        words = f"{column.name} <= {up_to}" if low == -math.inf else f"{above} < {column.name} <= {up_to}"
        words = f"{column.name} > {above}" if high == math.inf else words
        return f"({words} or missing)" if has_gaps else words

    def equation(self, leaf: int, response: int) -> str:
        """A leaf's polynomial in words, about the centre of its rows."""
        spans, features = self.model.trees.spans[leaf], self.model.trees.features[leaf]
        (_, constant), *terms = self.terms(leaf)
        low, high = self.model.trees.limits[leaf, response]
        words = _number(constant[response], high - low)
        for slots, coefficients in terms:
            factors = [
                self._centred(features[slot], spans[slot]) + (f"^{power}" if power > 1 else "")
                for slot, power in Counter(slots).items()
            ]
            coefficient = coefficients[response]
            words += f" {'-' if coefficient < 0 else '+'} {abs(coefficient):.{_DIGITS}g} {' '.join(factors)}"
        return words

    def terms(self, leaf: int) -> list[tuple[tuple[int, ...], Any]]:
        """A leaf's terms by degree: their slots, and each response's coefficient in the data's units."""
        trees = self.model.trees
        count, scales = terms_of(self.model.degree).counts[trees.sizes[leaf]], trees.spans["scale"][leaf]
        terms = [
            (slots, trees.coefficients[leaf, :, term] * scales[list(slots)].prod())
            for term, slots in enumerate(monomials(self.model.degree)[:count])
            if UNUSED not in trees.features[leaf, list(slots)]
        ]
        return sorted((term for term in terms if not term[0] or term[1].any()), key=lambda term: len(term[0]))

    def scores(self, feature: int) -> dict[Any, float]:
        """The number that stands for each level that training saw, in rising order."""
        first, levels = self.model.features.recipes["first_score"][feature], self.columns[feature].levels
        pairs = zip(levels, self.model.features.scores[first : first + len(levels)].tolist(), strict=True)
        return dict(sorted((pair for pair in pairs if not math.isnan(pair[1])), key=lambda pair: pair[1]))

    def _name(self, feature: int) -> str:
        name, kind = self.columns[feature].name, self.model.features.recipes["kind"][feature]
        return {FLAG: f"missing({name})", SCORE: f"score({name})"}.get(kind, name)

    def _centred(self, feature: int, span: Any) -> str:
        name, column, centre = self.names[feature], self.columns[feature], float(span["centre"])
        if column.kind == "date" and name == column.name:
            return f"(days from {_value(column, centre, 1 / span['scale'])} to {name})"
        if abs(centre) * span["scale"] < _UNSEEN_SHIFT:
            return name
        return f"({name} {'+' if centre < 0 else '-'} {_number(abs(centre), 1 / span['scale'])})"

    def _variable(self, feature: int) -> dict[str, Any]:
        column, recipe = self.columns[feature], self.model.features.recipes[feature]
        if recipe["kind"] == FLAG:
            return {"column": column.name, "kind": "missing"}
        variable = {"column": column.name, "kind": "date" if column.kind == "date" else "value"}
        scores = {str(label): score for label, score in self.scores(feature).items()}
        levels = {"kind": "score", "scores": scores} if recipe["kind"] == SCORE else {}
        return variable | levels | {"if_missing": _finite(recipe["fill"])}

    def _leaf(self, leaf: int, bounds: Bounds) -> dict[str, Any]:
        trees, terms = self.model.trees, self.terms(leaf)
        names = [None if feature == UNUSED else self.names[feature] for feature in trees.features[leaf]]
        slots = sorted({slot for term, _ in terms for slot in term})
        return {
            "leaf": leaf,
            "rows": float(trees.weights[leaf]),
            "region": {self.names[feature]: list(map(_finite, ends)) for feature, ends in bounds.items()},
            "inputs": {
                names[slot]: {key: float(trees.spans[key][leaf, slot]) for key in ("low", "high", "centre")}
                for slot in slots
            },
            "terms": [
                {"powers": dict(Counter(names[slot] for slot in term)), "coefficients": coefficients.tolist()}
                for term, coefficients in terms
            ],
            "limits": trees.limits[leaf].tolist(),
        }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _some(labels: list[str]) -> str:
    more = len(labels) - _MOST_LABELS
    return ", ".join(labels) if more <= 1 else f"{', '.join(labels[:_MOST_LABELS])} and {more} more"


def _number(value: float, span: float) -> str:
    """With enough digits to place it within a span, however far that is from zero."""
    extra = math.log10(abs(value) / span) if 0 < span < abs(value) < math.inf else 0.0
    digits = min(_DIGITS + int(extra), 17)
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def _value(column: Column, value: float, span: float) -> str:
    if column.kind != "date" or not math.isfinite(value):
        return _number(value, span)
    unit: Any = "auto" if span < 1 else "m" if span < _DAYS_WITHOUT_HOURS else "D"
    return str(np.datetime_as_string(column.original(value), unit=unit)).removesuffix("T00:00")
