"""Lowering: the integer graph as calls of one core's kernels. It never changes a result."""

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower.families import FAMILIES, kernels_of
from crumbc.compiler.lower.layers.rearrange import view_offset
from crumbc.compiler.lower.layers.recurrence import fuse_projections
from crumbc.compiler.lower.program import Call, Program
from crumbc.compiler.lower.site import Operand, Site
from crumbc.compiler.lower.states import reset_calls, update_calls
from crumbc.compiler.ops import IntReshape

__all__ = ["FAMILIES", "Program", "lower"]


def lower(graph: IntGraph, family: str, frugal: bool = False) -> Program:
    graph, kernels = FAMILIES[family].prepare(fuse_projections(graph)), kernels_of(family)
    operands = {name: Operand.new(shape, graph.encodings[name]) for name, shape in graph.shapes.items()}
    calls: list[Call] = []
    for node in graph.nodes:
        inputs, output = tuple(operands[name] for name in node.inputs), operands[node.name]
        if isinstance(node.op, IntReshape):
            operands[node.name] = Operand(output.shape, output.encoding, inputs[0].buffer)
        elif (offset := view_offset(node.op, inputs)) is not None:
            operands[node.name] = Operand(
                output.shape, output.encoding, inputs[0].buffer.view(offset, output.size)
            )
        else:
            calls += Site(graph, node, inputs, output, frugal, kernels).lower()
    updates, moved = update_calls(graph, operands)
    tensors = {name: operand.buffer for name, operand in (operands | moved).items()}
    states = [operands[name].buffer for name in graph.states]
    return Program(graph, calls + updates, tensors, reset_calls(graph, operands), states)
