"""Finds where an image is averaged for a model's last layers, which then get only one patch a sample."""

from math import prod

from crumbc.compiler.graph import FloatGraph, Node
from crumbc.compiler.ops import Op, Pool, Weighted

_SAMPLES_AN_INPUT = 4  # with fewer, a layer is short of them


def is_global_mean(graph: FloatGraph, node: Node[Op]) -> bool:
    return isinstance(node.op, Pool) and not node.op.maximum and prod(graph.shapes[node.name][:-1]) == 1


def head_mean(graph: FloatGraph, samples: int) -> str | None:
    """The average that all later layers and outputs depend on alone, if those layers want more samples."""
    needed, widest = set(graph.results), 0
    for node in reversed(graph.nodes):
        if needed == {node.name} and is_global_mean(graph, node):
            return node.name if samples < _SAMPLES_AN_INPUT * widest else None
        needed = needed - {node.name} | set(node.inputs)
        widest = max(widest, node.op.patch_shape[1] if isinstance(node.op, Weighted) else 0)
    return None
