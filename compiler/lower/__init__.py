"""Lowering: the integer graph as calls of one core's kernels. It never changes a result."""

from math import prod

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower.families import FAMILIES, kernels_of
from crumbc.compiler.lower.program import Buffer, Call, Program
from crumbc.compiler.lower.site import Operand, Site
from crumbc.compiler.ops import IntReshape

__all__ = ["FAMILIES", "Program", "lower"]


def lower(graph: IntGraph, family: str, frugal: bool = False) -> Program:
    graph, kernels = FAMILIES[family].prepare(graph), kernels_of(family)
    operands = _operands(graph)
    calls: list[Call] = []
    for node in graph.nodes:
        if not isinstance(node.op, IntReshape):
            site = Site(
                graph, node, tuple(operands[name] for name in node.inputs), operands[node.name], frugal
            )
            calls += next(taken for kernel in kernels if (taken := kernel(site)) is not None)
    return Program(graph, calls, {name: operand.buffer for name, operand in operands.items()})


def _operands(graph: IntGraph) -> dict[str, Operand]:
    operands: dict[str, Operand] = {}
    for name, shape in graph.shapes.items():
        writer, encoding = graph.writers.get(name), graph.encodings[name]
        if writer and isinstance(writer.op, IntReshape):
            buffer = operands[writer.inputs[0]].buffer
        else:
            buffer = Buffer(prod(shape) * encoding.dtype.itemsize)
        operands[name] = Operand(shape, encoding, buffer)
    return operands
