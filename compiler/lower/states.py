"""The calls that give a model's states their initial values, and their new ones after each run."""

from collections.abc import Mapping

import numpy as np

from crumbc.compiler.graph import IntGraph, Node
from crumbc.compiler.lower.layers import rearrange
from crumbc.compiler.lower.program import Call
from crumbc.compiler.lower.site import Family, Operand, Site
from crumbc.compiler.ops import IntReshape


def reset_calls(graph: IntGraph, operands: Mapping[str, Operand], family: Family) -> list[Call]:
    calls = []
    for name, state in graph.states.items():
        site = Site(Node(name, IntReshape(state.initial.shape), ()), (), operands[name], family)
        calls += rearrange.constants(site, np.arange(state.initial.size), state.initial.ravel())
    return calls


def update_calls(graph: IntGraph, operands: Mapping[str, Operand]) -> tuple[list[Call], dict[str, Operand]]:
    """The calls, and the results that they first move out of the states' way, in their new places."""
    homes = {operands[name].buffer for name in graph.states}
    calls, moved = [], {}
    for name in sorted(graph.results):
        if (result := operands[name]).buffer.home.buffer in homes:
            moved[name] = Operand.new(result.shape, result.encoding)
            calls.append(_copy(name, result, moved[name]))
    for name, state in graph.states.items():
        calls.append(_copy(name, moved.get(state.update, operands[state.update]), operands[name]))
    return calls, moved


def _copy(layer: str, source: Operand, result: Operand) -> Call:
    assert source.encoding == result.encoding
    return rearrange.move(layer, source.buffer.at(), result.buffer.at(), source.size)
