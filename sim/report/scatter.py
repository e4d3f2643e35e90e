"""The geometry of a comparison's plots of scores against cost. Positions are percentages."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log, log2, log10

from crumbc.sim.report import phrases
from crumbc.sim.report.charts import Tick
from crumbc.sim.report.results import Choice, Comparison, Report
from crumbc.sim.report.tables import all_builds

_MARGIN, _MOST_TICKS = 1.12, 5


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    description: str
    label: str
    is_marked: bool
    floor: float | None
    """Where the least accuracy that the held-out samples promise lies."""


@dataclass(frozen=True)
class Scatter:
    title: str
    series: dict[str, list[Point]]
    """By core, from the left."""
    limits: list[Tick]
    reference: Tick | None
    x_ticks: list[Tick]
    y_ticks: list[Tick]


@dataclass(frozen=True)
class _Cost:
    name: str
    of: Callable[[Report], float | None]
    words: Callable[[float], str]


_FLASH = _Cost(
    "flash", lambda it: it.flash_bytes and it.flash_bytes / 1024, lambda it: phrases.size(round(it * 1024))
)
_TIMES = (
    _Cost("time", lambda it: it.latency_ms, phrases.duration),
    _Cost("cycles", lambda it: it.cycles, lambda it: phrases.rounded(round(it))),
    _Cost("instructions", lambda it: it.instructions, lambda it: phrases.rounded(round(it))),
)


def score_against_flash(comparison: Comparison) -> Scatter | None:
    boards = defaultdict(list)
    for name, baseline in comparison.baselines.items():
        if baseline.flash_limit:
            boards[baseline.flash_limit / 1024].append(name)
    return _scatter(
        all_builds(comparison), _FLASH, {limit: ", ".join(names) for limit, names in boards.items()}
    )


def frontier_plots(choices: Sequence[Choice]) -> list[Scatter]:
    """Against flash, and against the best measure of time that the target has."""
    times = filter(None, (_scatter(choices, it, {}) for it in _TIMES))
    return [it for it in (_scatter(choices, _FLASH, {}), next(times, None)) if it]


def _score(build: Report) -> float | None:
    scores = build.accuracy, build.auc, build.agreement, build.output_error
    return next((value for value in scores if value is not None), None)


def _floor(build: Report) -> float | None:
    if not isinstance(build, Choice) or build.float_accuracy is None or build.drop_bound is None:
        return None
    return max(build.float_accuracy - build.drop_bound, 0)


def _scatter(builds: Sequence[Report], cost: _Cost, limits: Mapping[float, str]) -> Scatter | None:
    """None if there are no scores or no costs. The axis of cost is logarithmic."""
    points = [(it, x, y) for it in builds if (x := cost.of(it)) and (y := _score(it)) is not None]
    if not points:
        return None
    first = points[0][0]
    reference = first.float_accuracy if first.auc is None else first.float_auc
    costs = [*(x for _, x, _ in points), *limits]
    left, right = min(costs) / _MARGIN, max(costs) * _MARGIN
    floors = (_floor(it) for it, _, _ in points)
    scores = [*(y for _, _, y in points), *(it for it in (reference, *floors) if it is not None)]
    step = _round_step(max(max(scores) - min(scores), 0.01) / 4)
    bottom, top = floor(min(scores) / step - 0.3), ceil(max(scores) / step + 0.3)

    def across(x: float) -> float:
        return 100 * log(x / left) / log(right / left)

    def down(value: float) -> float:
        return 100 * (top - value / step) / (top - bottom)

    series = defaultdict(list)
    for build, x, y in sorted(points, key=lambda point: point[1]):
        text = f"{build.core}, {build.bits_per_weight:.2f} bits: {cost.words(x)}, {phrases.score(build)[1]}"
        label, is_marked = (build.label, build.is_chosen) if isinstance(build, Choice) else ("", False)
        least = None if (promised := _floor(build)) is None else down(promised)
        series[build.core].append(Point(across(x), down(y), text, label, is_marked, least))
    measure = phrases.score(first)[0]
    return Scatter(
        f"{measure[0].upper()}{measure[1:]} against {cost.name}",
        dict(sorted(series.items())),
        [(across(limit), names) for limit, names in limits.items()],
        None if reference is None else (down(reference), "float"),
        [(across(x), cost.words(x)) for x in _round_values(left, right)],
        [
            (down(n * step), f"{100 * n * step:.4g}%" if first.auc is None else f"{n * step:.3f}")
            for n in range(max(bottom, 0), top + 1)
            if n * step <= max(1, *scores)
        ],
    )


def _round_values(low: float, high: float) -> list[float]:
    """Even steps over a short span, and powers of two over a long one."""
    if high < 4 * low:
        step = _round_step((high - low) / _MOST_TICKS)
        return [n * step for n in range(ceil(low / step), floor(high / step) + 1)]
    powers = range(ceil(log2(low)), floor(log2(high)) + 1)
    return [2.0**power for power in powers[:: -(-len(powers) // _MOST_TICKS)]]


def _round_step(least: float) -> float:
    """The first of 1, 2 and 5 times a power of ten that reaches `least`."""
    unit = 10.0 ** floor(log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
