"""Places buffers so that those which are alive together do not meet."""

from dataclasses import dataclass

from crumbc.compiler.lower.packing import round_up
from crumbc.compiler.lower.program import Buffer, Program

ALIGNMENT = 4


@dataclass(frozen=True)
class Arena:
    size: int
    offsets: dict[Buffer, int]
    lifetimes: dict[Buffer, range]  # in calls


def lifetimes(program: Program) -> dict[Buffer, range]:
    graph, last = program.graph, max(len(program.calls) - 1, 0)
    uses = [(program.tensors[name], 0) for name in (*graph.inputs, *graph.states)]
    uses += [(buffer, index) for index, call in enumerate(program.calls) for buffer in call.buffers]
    uses += [(program.tensors[name], last) for name in (*graph.outputs.values(), *graph.states)]
    spans: dict[Buffer, range] = {}
    for buffer, index in uses:
        spans[buffer] = range(spans[buffer].start if buffer in spans else index, index + 1)
    return spans


def plan_memory(program: Program) -> Arena:
    spans = lifetimes(program)
    offsets: dict[Buffer, int] = {}
    for buffer in sorted(spans, key=lambda buffer: -buffer.size):
        at = round_up(buffer.margin, ALIGNMENT)
        for other in sorted(offsets, key=offsets.__getitem__):
            together = spans[other].start < spans[buffer].stop and spans[buffer].start < spans[other].stop
            if together and offsets[other] < at + buffer.size and at < offsets[other] + other.size:
                at = round_up(offsets[other] + other.size, ALIGNMENT)
        offsets[buffer] = at
    size = max(at + buffer.size + buffer.margin for buffer, at in offsets.items())
    return Arena(round_up(size, ALIGNMENT), offsets, spans)
