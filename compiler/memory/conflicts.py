"""The distances at which two buffers would spoil each other's contents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from crumbc.compiler.graph.feedback import fed_back
from crumbc.compiler.lower.program import ALIGNMENT, Buffer, Call, Overlap, Program
from crumbc.compiler.memory.liveness import Extent, word_span

Interval: TypeAlias = tuple[int, int]
Conflicts: TypeAlias = dict[tuple[Buffer, Buffer], list[Interval]]
"""For buffers (a, b): offset(a) - offset(b) must not lie strictly inside any of these intervals."""


def find_conflicts(program: Program, extents: list[Extent]) -> Conflicts:
    conflicts: defaultdict[tuple[Buffer, Buffer], set[Interval]] = defaultdict(set)
    live: list[Extent] = []
    for new in sorted(extents, key=lambda extent: extent.first):
        live = [old for old in live if old.last >= new.first]
        for old in live:
            if old.buffer is new.buffer:
                continue
            is_handover = old.first < old.last == new.first < len(program.calls)
            overlaps = _permitting(program.calls[new.first], new, old) if is_handover else []
            intervals = [interval for overlap in overlaps for interval in _forbidden(overlap)]
            conflicts[new.buffer, old.buffer].update(
                intervals if overlaps else [(old.start - new.stop, old.stop - new.start)]
            )
        live.append(new)
    for output, source in _copied_by_caller(program):
        (start, stop), (source_start, source_stop) = word_span(output), word_span(source)
        conflicts[output.home.buffer, source.home.buffer].add((source_start - stop, source_stop - start))
    return {pair: _merged(intervals) for pair, intervals in conflicts.items()}


def _copied_by_caller(program: Program) -> Iterator[tuple[Buffer, Buffer]]:
    """State that the caller feeds back, with each input: writing that must not spoil the state."""
    graph = program.graph
    for name in {name: None for group in fed_back(graph) for name in group if name not in graph.inputs}:
        for source in (program.tensors[it] for it in graph.inputs):
            if source.home.buffer is not program.tensors[name].home.buffer:
                yield program.tensors[name], source


def _permitting(call: Call, written: Extent, dying: Extent) -> list[Overlap]:
    """The overlaps under which a call may write the one extent over the other."""
    return [o for o in call.overlaps if _meets(o.output, written) and _meets(o.source, dying)]


def _meets(buffer: Buffer, extent: Extent) -> bool:
    start, stop = word_span(buffer)
    return buffer.home.buffer is extent.buffer and start < extent.stop and extent.start < stop


def _forbidden(overlap: Overlap) -> Iterator[Interval]:
    (out_start, out_stop), (source_start, source_stop) = word_span(overlap.output), word_span(overlap.source)
    below, above = source_start - out_stop, source_stop - out_start  # where the two just touch
    nearest = overlap.source.home.offset - overlap.output.home.offset - overlap.lead
    if not overlap.exact:
        yield max(nearest - nearest % ALIGNMENT, below), above
    elif nearest % ALIGNMENT or not below < nearest < above:
        yield below, above
    else:
        yield from ((below, nearest), (nearest, above))


def _merged(intervals: Iterable[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for low, high in sorted(intervals):
        if merged and low < merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], high)
        elif low < high:
            merged.append((low, high))
    return merged
