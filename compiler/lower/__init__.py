"""Lowering: the integer graph as calls of one core's kernels. It never changes a result."""

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower.kernels import FAMILIES
from crumbc.compiler.lower.lowering import Lowering
from crumbc.compiler.lower.program import Program
from crumbc.compiler.lower.selection import Goal

__all__ = ["FAMILIES", "Goal", "Program", "lower"]


def lower(graph: IntGraph, family: str, goal: Goal = "time") -> Program:
    """The program whose layers run whole, on the plans that best serve `goal`."""
    lowering = Lowering.of(graph, family, goal)
    return lowering.program(lowering.schedule(lowering.chosen))
