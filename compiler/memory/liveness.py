"""Which bytes of which buffers hold something that is still needed, call by call."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from crumbc.compiler.lower.program import ALIGNMENT, Buffer, Program


@dataclass(frozen=True)
class Extent:
    """Bytes `start` to `stop` of a buffer, live from call `first` to call `last`.

    Inputs and states live from call -1, and outputs and states until after the last call.
    """

    buffer: Buffer
    start: int
    stop: int
    first: int
    last: int


class _Use(NamedTuple):
    time: int
    keeps: bool  # it needs what the bytes held before
    start: int
    stop: int


def word_span(buffer: Buffer) -> tuple[int, int]:
    """The bytes of its home that it covers, out to whole words."""
    return _in_words(buffer.home.offset, buffer.home.offset + buffer.size)


def _in_words(start: int, stop: int) -> tuple[int, int]:
    return start - start % ALIGNMENT, stop + -stop % ALIGNMENT


def live_extents(program: Program) -> list[Extent]:
    graph, end = program.graph, len(program.calls)
    named = [
        (-1, False, buffer) for buffer in (*(program.tensors[name] for name in graph.inputs), *program.states)
    ]
    for time, call in enumerate(program.calls):
        named += [(time, buffer not in call.fresh, buffer) for buffer in call.buffers]
    outputs = [program.tensors[name] for name in graph.outputs.values()]
    named += [(end, True, buffer) for buffer in (*outputs, *program.states)]

    uses = defaultdict(list)
    for time, keeps, buffer in named:
        uses[buffer.home.buffer].append(
            _Use(time, keeps, buffer.home.offset, buffer.home.offset + buffer.size)
        )
    return [extent for buffer, its_uses in uses.items() for extent in _extents(buffer, its_uses)]


def _extents(buffer: Buffer, uses: list[_Use]) -> list[Extent]:
    uses = sorted(uses, key=lambda use: (use.time, not use.keeps))
    extents: list[Extent] = []
    open_above: dict[tuple[int, int, int], int] = {}  # by an extent's stop and life, its index
    for start, stop in pairwise(sorted({edge for use in uses for edge in (use.start, use.stop)})):
        lives: list[list[int]] = []
        for use in uses:
            if use.start <= start < use.stop:
                if lives and (use.keeps or lives[-1][1] == use.time):
                    lives[-1][1] = use.time
                else:
                    lives.append([use.time, use.time])
        for first, last in lives:
            index = open_above.pop((start, first, last), len(extents))
            if index == len(extents):
                extents.append(Extent(buffer, *_in_words(start, stop), first, last))
            else:
                extents[index] = replace(extents[index], stop=_in_words(start, stop)[1])
            open_above[stop, first, last] = index
    return extents
