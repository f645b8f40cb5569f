"""Slow and obvious versions of what the trees compute."""

from functools import cache
from itertools import chain, combinations, product

import numpy as np
import pandas as pd
from sklearn.preprocessing import PolynomialFeatures


def standard_data(n=200, d=5, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((n, d))
    return X, np.sin(6 * X[:, 0]) + X[:, 1] + noise * random.normal(size=n)


def mixed_frame(n=600, seed=0):
    """A factor, an ordered column, a date, a column with informative gaps, and two that do not matter."""
    random = np.random.default_rng(seed)
    effects = {"north": 0.0, "south": 3.0, "east": -2.0, "west": 1.0, "hill": 5.0}
    sizes = ["small", "medium", "large"]
    days = random.integers(0, 700, n)
    X = pd.DataFrame(
        {
            "region": random.choice(list(effects), n),
            "size": pd.Categorical(random.choice(sizes, n), sizes, ordered=True),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "dose": np.where(random.random(n) < 0.2, np.nan, random.random(n)),
            "batch": random.choice([f"b{k}" for k in range(30)], n),
            "noise": random.random(n),
        }
    )
    truth = X["region"].map(effects).astype(float) + 2 * (X["size"] == "large") + 3 * (days > 350)
    truth += (4 * X["dose"]).fillna(-3.0)
    return X, truth + 0.2 * random.normal(size=n), truth


def subsets(items):
    return chain.from_iterable(combinations(items, count) for count in range(len(items) + 1))


def least_squares(X, Y, columns, degree):
    """The residual sum of squares and the rank of a polynomial fit."""
    if len(X) == 0:
        return 0.0, 0
    design = np.ones((len(X), 1))
    if len(columns) and degree:
        Z = X[:, list(columns)] - X[:, list(columns)].mean(axis=0)
        design = PolynomialFeatures(degree).fit_transform(Z / np.maximum(np.abs(Z).max(axis=0), 1e-9))
    solution, _, rank, _ = np.linalg.lstsq(design, Y, rcond=1e-9)
    return float(((Y - design @ solution) ** 2).sum()), int(rank)


def size_of(penalty, ranks, n_used, level, n, d, degree):
    if penalty == "minimax":
        return np.log(n) * (n_used + 1) ** degree * (2**level + 1) ** n_used + len(ranks) * np.log(d)
    return sum(rank + 4 for rank in ranks if rank) + n_used * np.log(d)


def rows_of_cells(cells, codes):
    rows = {0: np.arange(len(codes))}
    for cell, node in enumerate(cells.nodes):
        if node["left"] >= 0:
            is_right = codes[rows[cell], cells.active[node["left"], node["slot"]]] >= node["cut"]
            rows[node["left"]], rows[node["left"] + 1] = rows[cell][~is_right], rows[cell][is_right]
    return rows


def every_pruning(cells, codes, X, Y, degree, penalty):
    """Each pruning's error and size. Under the minimax penalty a leaf may drop any column it added."""
    rows = rows_of_cells(cells, codes)
    fit = cache(lambda cell, columns: least_squares(X[rows[cell]], Y[rows[cell]], columns, degree))

    def prunings(cell, kept):
        node = cells.nodes[cell]
        active = cells.active[cell, : node["size"]].tolist()
        old, own = active[: node["inherited"]], active[node["inherited"] :]
        additions = subsets(own) if penalty == "minimax" else (own[:count] for count in range(len(own) + 1))
        for columns in {tuple(j for j in [*old, *added] if j in kept) for added in additions}:
            yield [(cell, columns)]
        if node["left"] >= 0 and cells.active[node["left"], node["slot"]] in kept:
            for left, right in product(prunings(node["left"], kept), prunings(node["left"] + 1, kept)):
                yield left + right

    for kept in subsets(range(X.shape[1])):
        for leaves in prunings(0, kept):
            errors, ranks = zip(*(fit(*leaf) for leaf in leaves), strict=True)
            n_used = len({j for _, columns in leaves for j in columns})
            level = max(cells.nodes["level"][cell] for cell, _ in leaves)
            yield sum(errors), size_of(penalty, ranks, n_used, level, *X.shape, degree)


def every_tree(X, Y, degree, penalty, max_level, min_samples_split):
    """The error and size of each dyadic tree on the columns' ranges, with any columns in its leaves."""
    unit, d = (X - X.min(axis=0)) / np.ptp(X, axis=0), X.shape[1]

    @cache
    def trees(rows, corner, levels):
        """A set of (error, sorted ranks, columns, finest level)."""
        index, halved = list(rows), {j for j in range(d) if levels[j]}
        found = set()
        for columns in {frozenset(halved.union(more)) for more in subsets(range(d))}:
            error, rank = least_squares(X[index], Y[index], sorted(columns), degree)
            found.add((error, (rank,), columns, max(levels)))
        for j in range(d) if len(rows) >= min_samples_split else []:
            if levels[j] < max_level:
                middle, finer = (
                    corner[j] + 0.5 ** (levels[j] + 1),
                    (*levels[:j], levels[j] + 1, *levels[j + 1 :]),
                )
                low = trees(tuple(i for i in rows if unit[i, j] <= middle), corner, finer)
                upper = (*corner[:j], middle, *corner[j + 1 :])
                high = trees(tuple(i for i in rows if unit[i, j] > middle), upper, finer)
                found |= {
                    (a[0] + b[0], tuple(sorted(a[1] + b[1])), a[2] | b[2], max(a[3], b[3]))
                    for a, b in product(low, high)
                }
        least = {}
        for error, *shape in found:  # trees of one shape differ only in their errors
            least[tuple(shape)] = min(error, least.get(tuple(shape), np.inf))
        return [(error, *shape) for shape, error in least.items()]

    for error, ranks, columns, level in trees(tuple(range(len(X))), (0.0,) * d, (0,) * d):
        yield error, size_of(penalty, ranks, len(columns), level, *X.shape, degree)


def evaluate_by_hand(tree, row):
    """The leaf and the prediction of ``to_dict()`` for one row, a mapping from column names."""
    values = {
        name: _variable(variable, row[variable["column"]]) for name, variable in tree["variables"].items()
    }
    (leaf,) = (
        leaf
        for leaf in tree["leaves"]
        if all(
            (above is None or values[name] > above) and (up_to is None or values[name] <= up_to)
            for name, (above, up_to) in leaf["region"].items()
        )
    )
    inputs = {
        name: np.clip(values[name], span["low"], span["high"]) - span["centre"]
        for name, span in leaf["inputs"].items()
    }
    total = sum(
        np.array(term["coefficients"])
        * np.prod([inputs[name] ** power for name, power in term["powers"].items()])
        for term in leaf["terms"]
    )
    return leaf["leaf"], np.clip(total, *np.transpose(leaf["limits"]))


def _variable(variable, value):
    if variable["kind"] == "missing":
        return float(pd.isna(value))
    if pd.isna(value):
        return variable["if_missing"]
    if variable["kind"] == "date":
        return (value - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
    return variable["scores"][str(value)] if variable["kind"] == "score" else value
