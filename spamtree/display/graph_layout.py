"""Where to put a graph's nodes."""

import networkx as nx
import numpy as np

from spamtree.arrays import Floats, Ints

# Kamada and Kawai's layout spaces nodes evenly, but needs all their distances.
_MOST_FOR_DISTANCES = 500


def layout(n_nodes: int, ends: Ints, strengths: Floats) -> Floats:
    """Lay out each component on its own, then set them in rows from the largest to the smallest."""
    graph = nx.empty_graph(n_nodes)
    strengths = np.maximum(strengths / strengths.max(initial=1e-300), 0.01)
    for (j, k), strength in zip(ends.tolist(), strengths.tolist(), strict=True):
        graph.add_edge(j, k, length=strength**-0.5)
    components = sorted((sorted(nodes) for nodes in nx.connected_components(graph)), key=len, reverse=True)
    sides = [np.sqrt(len(nodes)) * (1.3 if len(nodes) > 1 else 0.8) for nodes in components]
    width = max(1.1 * np.linalg.norm(sides), max(sides, default=0.0) + 1)
    points, left, top, height = np.zeros((n_nodes, 2)), 0.0, 0.0, 0.0
    for nodes, side in zip(components, sides, strict=True):
        if left + side > width:
            left, top, height = 0.0, top - height, 0.0
        centre = np.array([left + side / 2, top - side / 2])
        points[nodes] = centre + (side - 0.8) / 2 * _within_square(graph.subgraph(nodes), nodes)
        left, height = left + side, max(height, side)
    return points


def _within_square(component: nx.Graph, nodes: list[int]) -> Floats:
    if len(nodes) <= 2:
        return np.array([[0.0, 0.0]] if len(nodes) == 1 else [[-0.7, -0.4], [0.7, 0.4]])
    if len(nodes) <= _MOST_FOR_DISTANCES:
        places = nx.kamada_kawai_layout(nx.Graph(component), weight="length")
    else:
        places = nx.spring_layout(nx.Graph(component), seed=0, iterations=30)
    points = np.array([places[node] for node in nodes])
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return points / np.abs(points).max()
