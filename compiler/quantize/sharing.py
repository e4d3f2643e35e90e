"""Layers that share their weights, as the steps of an unrolled network do, are quantized and stored once."""

from crumbc.compiler.graph import FloatGraph, Node
from crumbc.compiler.ops import Weighted


def weight_groups(graph: FloatGraph) -> list[list[Node[Weighted]]]:
    """The layers with weights, in running order, with those whose weights and biases are equal together."""
    groups: dict[object, list[Node[Weighted]]] = {}
    for node in graph.nodes:
        if isinstance(op := node.op, Weighted):
            key = op.kind, op.weights.shape, op.weights.tobytes(), op.bias.tobytes()
            groups.setdefault(key, []).append(Node(node.name, op, node.inputs))
    return list(groups.values())


def count_weights(graph: FloatGraph) -> int:
    return sum(group[0].op.weights.size for group in weight_groups(graph))
