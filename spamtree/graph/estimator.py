"""What the two graphical models share: their size limit, and the ways of reading a fitted graph."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from spamtree.arrays import Bools, Floats, Ints
from spamtree.display.summary import Summary
from spamtree.inputs import Sample, Schema, read_training
from spamtree.model_selection import PathEstimator

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from matplotlib.axes import Axes


class GraphEstimator(PathEstimator):
    """An undirected graph over the columns of X.

    Attributes
    ----------
    adjacency_ : a symmetric Boolean matrix with an empty diagonal.
    objective_, duality_gap_ : of the penalised problem at ``alpha_``.
    """

    adjacency_: Bools
    objective_: float
    duality_gap_: float
    schema_: Schema
    n_features_in_: int

    @property
    @abstractmethod
    def max_columns(self) -> int:
        """The widest table that the model takes."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the graph. ``sample_weight`` counts how often each row was seen; ``y`` is ignored."""
        return self._fit(self._problem(X, y, sample_weight))

    def edge_table(self) -> pd.DataFrame:
        """A row for each edge, strongest first. After StARS, ``stability`` is its share of the subsamples."""
        import pandas as pd

        check_is_fitted(self, "adjacency_")
        rows, columns = self._edge_ends()
        names, measures = np.array(self.schema_.names, dtype=object), self._edge_measures()
        table = pd.DataFrame({"source": names[rows], "target": names[columns], **measures})
        if self.selection_ is not None and self.selection_.frequencies is not None:
            table["stability"] = self.selection_.stability(self._pairs)
        order = np.argsort(-np.abs(next(iter(measures.values()))), kind="stable")
        return table.iloc[order].reset_index(drop=True)

    def to_networkx(self) -> nx.Graph:
        """The graph with a node for each column, whose edges carry the columns of `edge_table`."""
        import networkx as nx

        edges = self.edge_table().to_dict("records")
        graph = nx.Graph()
        graph.add_nodes_from(self.schema_.names)
        graph.add_edges_from((edge.pop("source"), edge.pop("target"), edge) for edge in edges)
        return graph

    def summary(self) -> Summary:
        """The model, how it was tuned, and its edges."""
        table = self.edge_table()
        degrees = self.adjacency_.sum(axis=1)
        facts = {
            "columns": f"{len(degrees):,}, of which {np.count_nonzero(degrees == 0):,} have no edge",
            "edges": f"{len(table):,}, at most {degrees.max():,} at a node",
            **self._facts(),
            "tuning": self.selection_.describe() if self.selection_ else f"alpha={self.alpha_:.3g}, as given",
            "objective": self.objective_,
            "duality gap": self.duality_gap_,
        }
        return Summary(type(self).__name__, facts, table)

    def plot(self, ax: Axes | None = None, *, groups: Any = None, labels: bool | None = None) -> Axes:
        """Draw the graph, with wider lines for stronger edges.

        ``groups`` colours the nodes: a label for each column, or a dict by column name. Names are shown
        if ``labels`` is true, and by default for up to 60 nodes.
        """
        from spamtree.display.graph import plot_graph

        check_is_fitted(self, "adjacency_")
        measure, strengths = next(iter(self._edge_measures().items()))
        return plot_graph(self.schema_, self._pairs, strengths, measure, groups, labels, ax)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _edge_measures(self) -> dict[str, Floats]:
        """Columns of the edge table, in the order of the pairs. The first is the edge's strength."""

    @abstractmethod
    def _facts(self) -> dict[str, object]:
        """Lines of the summary that describe the model."""

    def _edge_ends(self) -> tuple[Ints, Ints]:
        return np.divmod(self._pairs, self.n_features_in_)

    def _read(self, X: Any, sample_weight: Any) -> Sample:
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if len(shape) == 2:  # refuse before the data are even scanned, where that is possible
            self._check_width(shape[1])
        sample = read_training(self, X, None, sample_weight)
        self._check_width(sample.table.n_columns)
        if sample.total_weight <= 1 + 1e-9:
            raise ValueError(
                f"sample_weight sums to {sample.total_weight:.3g}, but weights are counts and a graph needs "
                "more than 1 sample. Scale them to sum to the number of rows."
            )
        return sample

    def _check_width(self, d: int) -> None:
        if d > self.max_columns:
            raise ValueError(
                f"X has {d:,} columns, but this {type(self).__name__} works on all pairs and takes at most "
                f"{self.max_columns:,}. Keep the columns that matter most, or check that X is not transposed."
            )

    def _adopt_graph(self, pairs: Ints, objective: float, gap: float) -> None:
        d = self.n_features_in_
        rows, columns = np.divmod(pairs, d)
        self._pairs, self.objective_, self.duality_gap_ = pairs, float(objective), float(gap)
        self.adjacency_ = np.zeros((d, d), dtype=bool)
        self.adjacency_[rows, columns] = self.adjacency_[columns, rows] = True
