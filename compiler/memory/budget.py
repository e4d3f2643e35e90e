"""Trades time for RAM until a model fits a budget."""

from collections.abc import Callable, Sequence

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower import Program, lower
from crumbc.compiler.lower.lowering import Lowering
from crumbc.compiler.memory.arena import Arena, plan_memory
from crumbc.compiler.memory.estimate import Estimates, Option

_MOST_TRIALS = 12
_CROWDED = 0.6  # of the budget; packing is never so poor that a layer below this is what breaks it
_ESTIMATE_ERROR = 1.25


def fit_memory(graph: IntGraph, family: str, budget: int | None = None) -> tuple[Program, Arena]:
    """The fastest program that it finds with an arena of at most `budget` bytes, or else the smallest."""
    program = lower(graph, family)
    best = program, plan_memory(program)
    if budget is None or best[1].size <= budget or not program.calls:
        return best

    options = list(Estimates(Lowering.of(graph, family)).options(int(budget * _CROWDED)))
    least = _peak(_cheapest(options, _peak))
    limit = max(budget, int(least * _ESTIMATE_ERROR))
    for trial in range(1, _MOST_TRIALS + 1):
        plan = _cheapest([option for option in options if option.size <= limit], _delay)
        program = Lowering.of(graph, family).program([option.stretch for option in plan])
        arena = plan_memory(program, enough=budget)
        if arena.size < best[1].size:
            best = program, arena
        if arena.size <= budget or _peak(plan) == least:
            break
        # Estimates err unevenly, so begin with small steps. The last trial is of the smallest plan.
        step = min(arena.size - budget, _peak(plan) - least) * trial // _MOST_TRIALS
        limit = max(_peak(plan) - step - 1, least) if trial < _MOST_TRIALS - 1 else least
    return best


def _peak(plan: Sequence[Option]) -> int:
    return max((option.size for option in plan), default=0)


def _delay(plan: Sequence[Option]) -> float:
    return sum(option.delay for option in plan)


def _cheapest(options: Sequence[Option], cost: Callable[[Sequence[Option]], float]) -> list[Option]:
    """The options that cover every layer once, at the least cost."""
    plans: dict[int, list[Option]] = {0: []}
    for option in sorted(options, key=lambda option: option.stretch.start):
        if option.stretch.start in plans:
            plan, stop = [*plans[option.stretch.start], option], option.stretch.stop
            if stop not in plans or cost(plan) < cost(plans[stop]):
                plans[stop] = plan
    return plans[max(plans)]
