"""Lowering: the integer graph as calls of one core's kernels. It never changes a result."""

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower.families import FAMILIES
from crumbc.compiler.lower.lowering import Lowering
from crumbc.compiler.lower.program import Program

__all__ = ["FAMILIES", "Program", "lower"]


def lower(graph: IntGraph, family: str, frugal: bool = False) -> Program:
    """The fastest program or, if `frugal`, one whose kernels prefer a small scratch."""
    lowering = Lowering.of(graph, family)
    return lowering.program(lowering.plain_plan(frugal))
