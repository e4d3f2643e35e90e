"""Trades time for RAM until a model fits a budget."""

from collections.abc import Callable, Sequence

from crumbc.compiler.graph import IntGraph
from crumbc.compiler.lower import Goal, Program
from crumbc.compiler.lower.lowering import Lowering
from crumbc.compiler.memory.arena import Arena, plan_memory
from crumbc.compiler.memory.estimate import Estimates, Option

_MOST_TRIALS = 12
_CROWDED = 0.6  # of the budget; packing is never so poor that a layer below this is what breaks it
_ESTIMATE_ERROR = 1.25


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
    least = _peak(_cheapest(options, _peak))
    limit = max(budget, int(least * _ESTIMATE_ERROR))
    for trial in range(1, _MOST_TRIALS + 1):
        schedule = _cheapest([option for option in options if option.size <= limit], _delay)
        program = lowering.program([option.stretch for option in schedule])
        arena = plan_memory(program, enough=budget)
        if arena.size < best[1].size:
            best = program, arena
        if arena.size <= budget or _peak(schedule) == least:
            break
        # Estimates err unevenly, so begin with small steps. The last trial is of the smallest schedule.
        step = min(arena.size - budget, _peak(schedule) - least) * trial // _MOST_TRIALS
        limit = max(_peak(schedule) - step - 1, least) if trial < _MOST_TRIALS - 1 else least
    return best


def _peak(schedule: Sequence[Option]) -> int:
    return max((option.size for option in schedule), default=0)


def _delay(schedule: Sequence[Option]) -> float:
    return sum(option.delay for option in schedule)


def _cheapest(options: Sequence[Option], cost: Callable[[Sequence[Option]], float]) -> list[Option]:
    """The options that cover every layer once, at the least cost."""
    schedules: dict[int, list[Option]] = {0: []}
    for option in sorted(options, key=lambda option: option.stretch.start):
        if option.stretch.start in schedules:
            schedule, stop = [*schedules[option.stretch.start], option], option.stretch.stop
            if stop not in schedules or cost(schedule) < cost(schedules[stop]):
                schedules[stop] = schedule
    return schedules[max(schedules)]
