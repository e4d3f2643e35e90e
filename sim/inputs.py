"""From real inputs to the bytes that firmware would put in the arena, and back from its outputs."""

from collections.abc import Mapping

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.numerics.arrays import Array


def stored_inputs(graph: IntGraph, inputs: Mapping[str, Array]) -> dict[str, Array]:
    return {name: graph.encodings[name].encode(inputs[name]) for name in graph.inputs}


def real_outputs(graph: IntGraph, stored: Mapping[str, Array]) -> dict[str, Array]:
    return {name: graph.encodings[tensor].decode(stored[name]) for name, tensor in graph.outputs.items()}
