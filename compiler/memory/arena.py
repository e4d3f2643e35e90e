"""Gives every buffer its offset, so that no call spoils what a later one needs."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crumbc.compiler.lower.packing import round_up
from crumbc.compiler.lower.program import ALIGNMENT, Buffer, Program
from crumbc.compiler.memory.conflicts import Conflicts, find_conflicts
from crumbc.compiler.memory.liveness import Extent, live_extents, word_span
from crumbc.compiler.memory.placement import Item, place

_WORK = 600_000  # about a fifth of a second


@dataclass(frozen=True)
class Block:
    """Bytes `start` to `stop` of the arena, in use during these calls."""

    label: str
    calls: range
    start: int
    stop: int


@dataclass(frozen=True)
class Arena:
    size: int
    offsets: dict[Buffer, int]
    blocks: list[Block]

    @cached_property
    def occupancy(self) -> list[int]:
        """The bytes in use during each call."""
        count = max(block.calls.stop for block in self.blocks)
        used, tops = np.zeros(count, np.int64), np.zeros(count, np.int64)
        for block in sorted(self.blocks, key=lambda block: block.start):
            during = slice(block.calls.start, block.calls.stop)
            used[during] += np.maximum(block.stop - np.maximum(tops[during], block.start), 0)
            tops[during] = np.maximum(tops[during], block.stop)
        return [int(value) for value in used]


def plan_memory(program: Program, enough: int = 0) -> Arena:
    """The search for a smaller arena stops early at `enough` bytes."""
    extents = live_extents(program)
    buffers = [*(buffer for call in program.calls for buffer in call.buffers), *program.states]
    buffers += [program.tensors[name] for name in (*program.graph.inputs, *program.graph.outputs.values())]
    unique = dict.fromkeys(buffer.home.buffer for buffer in buffers)
    homes = {home: index for index, home in enumerate(unique)}
    margins = [*((buffer, 0) for buffer in buffers), *(it for call in program.calls for it in call.margins)]
    items = _items(homes, margins, find_conflicts(program, extents))
    least = max(enough, *(item.floor + item.height for item in items))
    places = place(items, _orders(homes, items, extents), least, _WORK)

    size = max(at + item.height for at, item in zip(places, items, strict=True))
    starts = dict(zip(homes, places, strict=True))
    placed = [buffer for buffer in (*buffers, *program.tensors.values()) if buffer.home.buffer in homes]
    offsets = {buffer: starts[buffer.home.buffer] + buffer.home.offset for buffer in placed}
    return Arena(size, offsets, _blocks(program, extents, starts))


def _items(homes: dict[Buffer, int], margins: list[tuple[Buffer, int]], conflicts: Conflicts) -> list[Item]:
    floors, heights = [0] * len(homes), [ALIGNMENT] * len(homes)
    for buffer, beyond in margins:
        index, margin = homes[buffer.home.buffer], round_up(beyond, ALIGNMENT)
        start, stop = word_span(buffer)
        floors[index] = max(floors[index], margin - start)
        heights[index] = max(heights[index], stop + margin)
    items = [Item(floor, height) for floor, height in zip(floors, heights, strict=True)]
    for (a, b), intervals in conflicts.items():
        items[homes[a]].avoid.extend((homes[b], low, high) for low, high in intervals)
        items[homes[b]].avoid.extend((homes[a], -high, -low) for low, high in intervals)
    return items


def _orders(homes: dict[Buffer, int], items: list[Item], extents: list[Extent]) -> list[list[int]]:
    """Orders that often pack well. Late tensors go first, as an output must lie below what it overwrites."""
    first, last = [extents[0].first] * len(items), [0] * len(items)
    for extent in sorted(extents, key=lambda extent: -extent.first):
        index = homes[extent.buffer]
        first[index], last[index] = extent.first, max(last[index], extent.last)
    everything, tallest = range(len(items)), max(item.height for item in items)
    orders = [
        sorted(everything, key=lambda i: (-items[i].height, -first[i])),
        sorted(everything, key=lambda i: (first[i] - last[i], -items[i].height)),
    ]
    for small in (0, tallest // 8, tallest // 4, tallest // 2):
        fills_gaps = [items[i].height < small or first[i] == last[i] for i in everything]
        orders.append(sorted(everything, key=lambda i: (fills_gaps[i], -first[i])))
    return orders


def _blocks(program: Program, extents: list[Extent], offsets: dict[Buffer, int]) -> list[Block]:
    labels: defaultdict[Buffer, str] = defaultdict(lambda: "state")
    for call in reversed(program.calls):
        for buffer in call.fresh:
            labels[buffer.home.buffer] = call.layer if buffer in call.tensors else f"{call.layer} (scratch)"
    labels |= {program.tensors[name]: name for name in program.graph.inputs}
    final = max(len(program.calls) - 1, 0)
    return [
        Block(
            labels[extent.buffer],
            range(min(max(extent.first, 0), final), min(max(extent.last, 0), final) + 1),
            offsets[extent.buffer] + extent.start,
            offsets[extent.buffer] + extent.stop,
        )
        for extent in extents
    ]
