"""The geometry of the report's charts. Positions are percentages, so text keeps its size at any width."""

from collections import defaultdict
from dataclasses import dataclass
from math import ceil, floor, log, log2, log10

import numpy as np

from crumbc.compiler.emit import Code
from crumbc.compiler.ops import Weighted
from crumbc.compiler.quantize import Quantized
from crumbc.compiler.quantize.sharing import weight_groups
from crumbc.sim.report import phrases
from crumbc.sim.report.results import Comparison, Report
from crumbc.sim.report.tables import all_builds
from crumbc.targets import Target

_BINS, _MOST_LEVELS_DRAWN, _AXIS_CHARACTERS = 48, 16, 90

Tick = tuple[float, str]
"""A position and its label."""


@dataclass(frozen=True)
class Gauge:
    name: str
    parts: list[tuple[str, int, float]]
    """Each part's label, bytes and width."""
    limit: Tick | None


def gauges(report: Report, target: Target) -> list[Gauge]:
    code = (report.flash_bytes or 0) - report.table_bytes
    flash = {"weights and tables": report.table_bytes, "code and records": max(code, 0)}
    ram = {"arena": report.arena_bytes, "stack": report.ram_bytes - report.arena_bytes}
    found = []
    for name, parts, limit, whole in (
        ("Flash", flash, report.flash_limit, target.flash),
        ("RAM", ram, report.ram_limit, target.ram),
    ):
        span = max(sum(parts.values()), limit or 0, 1)
        label = f"{phrases.size(limit)} for the model" + (f", of {phrases.size(whole)}" if whole else "")
        widths = [(part, size, 100 * size / span) for part, size in parts.items() if size]
        found.append(Gauge(name, widths, (100 * limit / span, label) if limit else None))
    return found


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    label: str
    is_tensor: bool


def arena_boxes(code: Code) -> list[Box]:
    """Time runs to the right, a call at a time, and the arena's offsets run up."""
    calls, size = max(len(code.program.calls), 1), code.arena.size
    return [
        Box(
            100 * block.calls.start / calls,
            100 * (1 - block.stop / size),
            100 * len(block.calls) / calls,
            100 * (block.stop - block.start) / size,
            f"{block.label}: {block.stop - block.start:,} bytes at {block.start:,}",
            block.label in code.program.graph.shapes,
        )
        for block in code.arena.blocks
    ]


def layer_ticks(code: Code) -> list[Tick]:
    """The layer of each call, if there is room to write them all."""
    names = [call.layer for call in code.program.calls]
    has_room = len(names) * max(map(len, names), default=0) <= _AXIS_CHARACTERS
    return [(100 * (index + 0.5) / len(names), name) for index, name in enumerate(names) if has_room]


def layer_peaks(report: Report) -> dict[str, float]:
    """The length of a full bar, for each of the layers' figures that was measured."""
    fields = ("bytes", "cycles", "instructions", "error")
    peaks = {it: max((getattr(layer, it) or 0 for layer in report.layers), default=0) for it in fields}
    return {field: peak for field, peak in peaks.items() if peak}


@dataclass(frozen=True)
class Histogram:
    layer: str
    bits: int
    outline: str
    """A polygon's points in a 100 x 100 box."""
    levels: list[tuple[float, float]]
    """Each codebook entry's position, and its share of the weights."""


def histograms(quantized: Quantized) -> list[Histogram]:
    """Each channel's float weights are put in codebook units, so that one codebook stands for all."""
    found = []
    for node, *_ in weight_groups(quantized.source):
        twin = quantized.coded.writers.get(node.name)
        coded = twin.op.coded if twin and isinstance(twin.op, Weighted) else None
        if coded is None or not (live := np.abs(coded.scale) > 1e-20).any():
            continue
        weights = (node.op.rows[live] - coded.offset[live, None]) / coded.scale[live, None]
        low, high = float(coded.levels[0]), float(coded.levels[-1])
        margin = max(high - low, 1) * 1.2 / len(coded.levels)
        counts, _ = np.histogram(weights, _BINS, (low - margin, high + margin))
        heights = np.repeat(100 - 96 * counts / max(counts.max(), 1), 2)
        edges = np.repeat(np.linspace(0, 100, _BINS + 1), 2)[1:-1]
        outline = " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(edges, heights, strict=True))
        shares = np.bincount(coded.codes.ravel(), minlength=len(coded.levels)) / coded.codes.size
        places = 100 * (coded.levels - low + margin) / (high - low + 2 * margin)
        levels = list(zip(places.tolist(), shares.tolist(), strict=True))
        drawn = levels if len(levels) <= _MOST_LEVELS_DRAWN else []
        found.append(Histogram(node.name, coded.bits, f"0,100 {outline} 100,100", drawn))
    return found


@dataclass(frozen=True)
class Scatter:
    measure: str
    series: dict[str, list[tuple[float, float, str]]]
    """By core, each build's position and description, from the smallest."""
    limits: list[Tick]
    reference: Tick | None
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def score_against_flash(comparison: Comparison) -> Scatter | None:
    """None if there are no scores. The flash axis is logarithmic."""

    def score(build: Report) -> float | None:
        scores = build.accuracy, build.auc, build.agreement, build.output_error
        return next((value for value in scores if value is not None), None)

    points = [
        (b, b.flash_bytes, y) for b in all_builds(comparison) if b.flash_bytes and (y := score(b)) is not None
    ]
    if not points:
        return None
    first = points[0][0]
    reference = first.float_accuracy if first.auc is None else first.float_auc
    boards = defaultdict(list)
    for name, baseline in comparison.baselines.items():
        if baseline.flash_limit:
            boards[baseline.flash_limit].append(name)

    sizes = [*(flash for _, flash, _ in points), *boards]
    left, right = min(sizes) / 1.25, max(sizes) * 1.25
    scores = [*(y for _, _, y in points), *([] if reference is None else [reference])]
    step = _round_step(max(max(scores) - min(scores), 0.01) / 4)
    bottom, top = floor(min(scores) / step - 0.2), ceil(max(scores) / step + 0.2)

    def across(size: float) -> float:
        return 100 * log(size / left) / log(right / left)

    def down(value: float) -> float:
        return 100 * (top - value / step) / (top - bottom)

    series = defaultdict(list)
    for build, flash, value in sorted(points, key=lambda point: point[1]):
        label = f"{build.core}, {build.bits_per_weight:.2f} bits: {phrases.size(flash)}"
        label += f", {phrases.score(build)[1]}"
        series[build.core].append((across(flash), down(value), label))
    powers = range(ceil(log2(left)), floor(log2(right)) + 1)
    return Scatter(
        phrases.score(first)[0],
        dict(sorted(series.items())),
        [(across(limit), ", ".join(names)) for limit, names in boards.items()],
        None if reference is None else (down(reference), "float"),
        [(across(2**power), phrases.size(2**power)) for power in powers[:: -(-len(powers) // 5) or 1]],
        [
            (down(n * step), f"{100 * n * step:.4g}%" if first.auc is None else f"{n * step:.3f}")
            for n in range(max(bottom, 0), top + 1)
            if n * step <= max(1, *scores)
        ],
    )


def _round_step(least: float) -> float:
    """The first of 1, 2 and 5 times a power of ten that reaches `least`."""
    unit = 10.0 ** floor(log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
