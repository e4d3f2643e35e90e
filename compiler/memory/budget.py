"""Trades time for RAM until a model fits a budget."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower import Goal, Program
from crumbc.compiler.lower.lowering import Lowering
from crumbc.compiler.memory.arena import Arena, plan_memory
from crumbc.compiler.memory.estimate import Estimates, Option

_MOST_TRIALS = 12
_CROWDED = 0.6  # of the budget; packing is never so poor that a layer below this is what breaks it
_ESTIMATE_ERROR = 1.25
_LAST_RESORT = 0.25  # of the model's cycles, lost in one layer


def fit_memory(
    graph: IntGraph, family: str, budget: int | None = None, goal: Goal = "time"
) -> tuple[Program, Arena]:
    """The best program for `goal` with an arena of at most `budget` bytes, or else the smallest."""
    lowering = Lowering.of(graph, family, goal)
    program = lowering.program(lowering.schedule(lowering.chosen))
    best = program, plan_memory(program)
    if budget is None or best[1].size <= budget or not program.calls:
        return best

    options = list(Estimates(lowering).options(int(budget * _CROWDED)))
    # The plainest kernels need the least scratch, at many times the cycles, so they are a last resort.
    cycles = sum(plan.cycles for plan in lowering.chosen)
    quick = [option for option in options if option.stretch.height or option.delay < cycles * _LAST_RESORT]
    for allowed in (quick, options):
        for program, arena in _trials(lowering, allowed, budget):
            if arena.size < best[1].size:
                best = program, arena
            if arena.size <= budget:
                return best
        if _peak(_cheapest(options, _peak)) == _peak(_cheapest(quick, _peak)):
            break
    return best


def _trials(lowering: Lowering, options: Sequence[Option], budget: int) -> Iterator[tuple[Program, Arena]]:
    """Ever smaller and slower programs. Estimates err unevenly, so the first steps are small."""
    least = _peak(_cheapest(options, _peak))
    # A chain may pack better than its estimate, but a whole layer cannot.
    options = [it for it in options if it.stretch.height or it.size <= max(budget, least)]
    limit, schedule = max(budget, int(least * _ESTIMATE_ERROR)), None
    for trial in range(1, _MOST_TRIALS + 1):
        before = schedule
        schedule = _cheapest([it for it in options if it.size <= max(limit, least)], partial(_cost, limit))
        if schedule == before:
            return
        program = lowering.program([option.stretch for option in schedule])
        yield program, (arena := plan_memory(program, enough=budget))
        step = min(arena.size - budget, _peak(schedule) - least) * trial // _MOST_TRIALS
        if _peak(schedule) > least:
            limit = max(_peak(schedule) - step - 1, least) if trial < _MOST_TRIALS - 1 else least
        else:  # the peak can fall no further, but chains pack worse than they promise and may yet shrink
            limit = _peak([it for it in schedule if it.stretch.height]) - max(arena.size - budget, 1)


def _peak(schedule: Sequence[Option]) -> int:
    return max((option.size for option in schedule), default=0)


def _cost(limit: int, schedule: Sequence[Option]) -> tuple[int, float]:
    """The bytes by which its chains pass the limit, and then its delay."""
    excess = sum(max(option.size - limit, 0) for option in schedule if option.stretch.height)
    return excess, sum(option.delay for option in schedule)


def _cheapest(options: Sequence[Option], cost: Callable[[Sequence[Option]], Any]) -> list[Option]:
    """The options that cover every layer once, at the least cost."""
    schedules: dict[int, list[Option]] = {0: []}
    for option in sorted(options, key=lambda option: option.stretch.start):
        if option.stretch.start in schedules:
            schedule, stop = [*schedules[option.stretch.start], option], option.stretch.stop
            if stop not in schedules or cost(schedule) < cost(schedules[stop]):
                schedules[stop] = schedule
    return schedules[max(schedules)]
