"""The integer graph of a quantized float graph."""

from dataclasses import replace

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, Graph, IntGraph, Node


def to_integer(graph: FloatGraph) -> IntGraph:
    """`graph` must have every tensor's encoding."""
    encodings, nodes = graph.encodings, []
    for node in graph.nodes:
        inputs = [encodings[name] for name in node.inputs]
        try:
            op = node.op.to_integer(inputs, encodings[node.name], graph.input_shapes(node))
        except ValueError as error:
            raise InputError(f"layer {node.name!r} has no integer form: {error}") from error
        nodes.append(Node(node.name, op, node.inputs))
    states = {
        name: replace(it, initial=encodings[name].encode(it.initial)) for name, it in graph.states.items()
    }
    return Graph(graph.inputs, tuple(nodes), graph.outputs, states, encodings)
