"""Trades time for RAM until a model fits a budget."""

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower import Program, lower
from crumbc.compiler.memory.arena import Arena, plan_memory


def fit_memory(graph: IntGraph, family: str, budget: int | None = None) -> tuple[Program, Arena]:
    """The fastest program whose arena has at most `budget` bytes, or else the one with the smallest."""
    tried = []
    for frugal in (False, True):
        program = lower(graph, family, frugal)
        tried.append((program, plan_memory(program)))
        if budget is None or tried[-1][1].size <= budget:
            break
    return min(tried, key=lambda plan: plan[1].size)
