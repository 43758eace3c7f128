"""Union-find."""

import numpy as np

from neardup.kernels.core.grouping import first_equal
from neardup.kernels.core.jit import inlined, kernel


@inlined
def root_of(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@inlined
def unite(parent: np.ndarray, a: int, b: int) -> bool:
    """Join two nodes' sets, and return whether they were apart."""
    root_a, root_b = root_of(parent, a), root_of(parent, b)
    parent[max(root_a, root_b)] = min(root_a, root_b)
    return root_a != root_b


def label_components(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Label each edge of a graph with the least node of its component."""
    ends = np.concatenate([left, right])
    parent = first_equal(ends)
    _unite_halves(parent)
    np.minimum.at(ends, parent, ends.copy())
    return ends[parent[: len(left)]]


@kernel
def _unite_halves(parent: np.ndarray) -> None:
    edges = len(parent) // 2
    for edge in range(edges):
        unite(parent, edge, edges + edge)
    for end in range(len(parent)):
        parent[end] = root_of(parent, end)
