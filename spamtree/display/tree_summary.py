"""Trees and forests in words and tables."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spamtree.display.summary import Summary
from spamtree.tree.description import regions

if TYPE_CHECKING:
    from spamtree.tree.description import Description

_WIDTH = 110


def leaf_table(description: Description) -> pd.DataFrame:
    """A row for each leaf: its weight, its region, and an equation for each response."""
    names = description.response_names
    rows = {
        leaf: [
            description.model.trees.weights[leaf],
            description.region(bounds),
            *(description.equation(leaf, response) for response in range(len(names))),
        ]
        for leaf, bounds in regions(description.model)
    }
    equations = ["equation"] if len(names) == 1 else [f"equation of {name}" for name in names]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["rows", "region", *equations])
    return table.sort_index().rename_axis("leaf")


def leaf_text(description: Description) -> str:
    """Every leaf's region and equations, then the scores of the levels that the equations use."""
    lines = []
    for leaf, (rows, region, *equations) in leaf_table(description).iterrows():
        lines.append(_wrapped(f"Leaf {leaf} ({rows:,.6g} rows): {region}", ""))
        lines += [
            _wrapped(f"{name} = {equation}", "    ")
            for name, equation in zip(description.response_names, equations, strict=True)
        ]
    for feature, name in enumerate(description.names if description.model.degree else []):
        fill = description.model.features.recipes["fill"][feature]
        if name.startswith("score(") and description.columns[feature].levels:
            scores = [*description.scores(feature).items(), *([] if np.isnan(fill) else [("missing", fill)])]
            lines.append(
                _wrapped(f"{name}: {', '.join(f'{label} = {score:.4g}' for label, score in scores)}", "")
            )
        elif name == description.columns[feature].name and not np.isnan(fill):
            lines.append(f"A missing {name} counts as {description.columns[feature].original(fill)}.")
    return "\n".join(lines)


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=" " * 8, break_on_hyphens=False
    )


def summarise(estimator: Any, description: Description, title: str, own_facts: dict[str, object]) -> Summary:
    """The fit, its tuning, and the columns in use from the most important down."""
    model, schema, used = description.model, estimator.schema_, np.flatnonzero(estimator.support_)
    splits = model.trees.nodes["feature"][model.trees.nodes["left"] >= 0]
    table = pd.DataFrame(
        {
            "column": [schema[j].name for j in used],
            "importance": estimator.feature_importances_[used],
            "splits": np.bincount(model.features.columns[splits], minlength=len(schema))[used],
        }
    )
    selection = estimator.selection_
    facts = {
        "Responses": ", ".join(estimator.response_names_),
        "Rows": model.trees.weights.sum() / len(model.trees.roots),
        "Columns used": f"{len(used)} of {len(schema):,}",
        **own_facts,
        "Degree": estimator.degree_,
        "Scaling": estimator.scaling_,
        "Tuning": f"none; alpha={estimator.alpha_:.4g} was given"
        if selection is None
        else selection.describe(),
        "Objective": estimator.objective_,
        "Optimality gap": estimator.optimality_gap_,
    }
    return Summary(
        title, facts, table.sort_values("importance", ascending=False, kind="stable").set_index("column")
    )
