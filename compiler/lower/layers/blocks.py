"""Strided blocks: how `crumb_walk` steps through an output and up to two inputs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from crumbc.compiler.lower.program import Table
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import Shape
from crumbc.runtime_c import constant

_MOST_AXES = constant("CRUMB_WALK_AXES")
_ENTRY = np.dtype([(field, "<i4") for field in ("count", "out", "a", "b")])


class Axis(NamedTuple):
    """`length` places, with a step through each tensor."""

    length: int
    out: int
    a: int = 0
    b: int = 0


@dataclass(frozen=True)
class Block:
    axes: tuple[Axis, ...]  # innermost first
    out: int = 0
    a: int = 0
    b: int = 0

    @property
    def count(self) -> int:
        return prod(axis.length for axis in self.axes)

    @property
    def row(self) -> Axis:
        return self.axes[0] if self.axes else Axis(1, 1, 1, 1)

    def along_longest(self) -> "Block":
        """With its longest axis innermost, since each row costs as much as several elements."""
        longest = max(range(len(self.axes)), key=lambda index: self.axes[index].length, default=0)
        return replace(
            self, axes=(*self.axes[longest : longest + 1], *self.axes[:longest], *self.axes[longest + 1 :])
        )

    def positions(self, tensor: str) -> Array:
        """The places that it visits in "out", "a" or "b", in order."""
        places = np.array([getattr(self, tensor)])
        for axis in self.axes:
            places = (np.arange(axis.length)[:, None] * getattr(axis, tensor) + places).ravel()
        return places


def broadcast_block(output: Shape, a: Shape, b: Shape) -> Block:
    """Visits the output in order, with the elements of the inputs that broadcast to each."""
    strides = (np.broadcast_to(np.empty(shape, np.uint8), output).strides for shape in (output, a, b))
    axes: list[Axis] = []
    for axis in reversed([Axis(*fields) for fields in zip(output, *strides, strict=True) if fields[0] > 1]):
        if axes and all(
            step == axes[-1].length * inner for step, inner in zip(axis[1:], axes[-1][1:], strict=True)
        ):
            axes[-1] = axes[-1]._replace(length=axes[-1].length * axis.length)
        else:
            axes.append(axis)
    return Block(tuple(axes))


def find_blocks(out: Array, source: Array) -> list[Block]:
    """Few blocks that together visit just these pairs of places. `out` ascends."""
    places = np.stack([out, source], 1).astype(np.int64)
    starts = np.flatnonzero(np.append(True, (np.diff(places, axis=0) != 1).any(1)))
    lengths = np.diff(starts, append=len(places))
    contiguous: dict[tuple[Axis, ...], Array] = {
        (Axis(length, 1, 1),) if length > 1 else (): places[starts[lengths == length]]
        for length in np.unique(lengths).tolist()
    }
    blocks = _nested(contiguous)
    if len(blocks) > 1 and len(places) > len(starts):  # rows that happen to join up can hide a pattern
        return min(blocks, _nested({(): places}), key=len)
    return blocks


def _nested(groups: dict[tuple[Axis, ...], Array]) -> list[Block]:
    """Gives evenly spaced blocks of one shape another axis, again and again."""
    for _ in range(_MOST_AXES - 1):
        merged = defaultdict(list)
        for axes, corners in groups.items():
            for corner, axis in _even_runs(corners):
                merged[(*axes, axis) if axis.length > 1 else axes].append(corner)
        if sum(map(len, merged.values())) == sum(map(len, groups.values())):
            break
        groups = {axes: np.array(sorted(corners)) for axes, corners in merged.items()}
    blocks = [Block(axes, *corner) for axes, corners in groups.items() for corner in corners.tolist()]
    return sorted(blocks, key=lambda block: block.out)


def _even_runs(corners: Array) -> Iterator[tuple[list[int], Axis]]:
    steps = np.diff(corners, axis=0)
    turns = np.flatnonzero(np.append((steps[1:] != steps[:-1]).any(1), True)) + 1
    lasts = turns[np.searchsorted(turns, np.arange(len(steps)), side="right")]
    first = 0
    while first < len(steps):
        last = int(lasts[first])
        yield corners[first].tolist(), Axis(last - first + 1, *steps[first].tolist())
        first = last + 1
    if first < len(corners):
        yield corners[first].tolist(), Axis(1, 0)


def block_steps(blocks: Sequence[Block], kind: str = "elements") -> dict[str, float]:
    """What the time of a kernel that walks these depends on."""
    rows = sum(block.count // block.row.length for block in blocks)
    return {"blocks": len(blocks) - 1, "rows": rows, kind: sum(block.count for block in blocks)}


def table_bytes(blocks: Iterable[Block]) -> int:
    return sum(1 + max(len(block.axes), 1) for block in blocks) * _ENTRY.itemsize


def block_table(blocks: Sequence[Block]) -> Table:
    """An array of `crumb_axis`."""
    entries = [entry for block in blocks for entry in _entries(block)]
    return Table(np.array([*entries, (0, 0, 0, 0)], _ENTRY), ctype="crumb_axis")


def _entries(block: Block) -> Iterator[tuple[int, ...]]:
    start = np.array([block.out, block.a, block.b])
    if len(block.axes) > _MOST_AXES:
        *inner, (length, *steps) = block.axes
        for index in range(length):
            yield from _entries(Block(tuple(inner), *(start + index * np.array(steps)).tolist()))
        return
    yield (max(len(block.axes), 1), *start)
    yield tuple(block.row)
    travelled = np.zeros(3, np.int64)
    for length, *steps in block.axes[1:]:
        yield (length, *(steps - travelled))
        travelled += (length - 1) * np.array(steps)
