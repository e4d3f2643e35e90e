"""Chooses the encoding of each tensor of activations."""

from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum
from math import ceil

import numpy as np

from crumbc.compiler.graph import FloatGraph, Node
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import Encoding, Range
from crumbc.compiler.ops import Op, Rearrange, Reshape, Softmax
from crumbc.compiler.quantize.calibration import Calibration
from crumbc.compiler.quantize.sharing import weight_groups

_NOTICEABLE = 0.1  # share of an output's squared error at which rounding it to 8 bits starts to matter
_COARSEST_LOGIT = 0.3  # a step that moves a probability by up to 7 points


class _Width(IntEnum):
    NARROW = 0
    WIDE_IF_IT_MATTERS = 1
    WIDE = 2


class Activations:
    """Fills `encodings` as `choose` is called for each node in running order."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration, graph = calibration, calibration.graph
        self._ranges, self._widths = _needed_ranges(graph, calibration.ranges), _widths(graph)
        self.encodings: dict[str, Encoding] = {}
        for name in graph.inputs:
            brought = graph.encodings.get(name) or _own_grid(
                calibration.samples.seen[name], self._ranges[name]
            )
            self._keep(name, brought or Encoding.covering(self._ranges[name]))
        for name in graph.states:
            self._keep(name, Encoding.covering(self._ranges[name], 16 if self._widths[name] else 8))

    def is_undecided(self, node: Node[Op]) -> bool:
        """Whether `choose` wants to know the error that the node's output has already."""
        return self._widths[node.name] == _Width.WIDE_IF_IT_MATTERS and not isinstance(node.op, Softmax)

    def choose(self, node: Node[Op], squared_error: float = np.inf) -> Encoding:
        inputs, span = [self.encodings[name] for name in node.inputs], self._ranges[node.name]
        encoding = node.op.encoding(inputs, span, 8)
        if self._needs_16_bits(node, encoding.scale, squared_error):
            encoding = node.op.encoding(inputs, span, 16)
        return self._keep(node.name, encoding)

    def _needs_16_bits(self, node: Node[Op], narrow_step: float, squared_error: float) -> bool:
        graph, width = self._calibration.graph, self._widths[node.name]
        reader = graph.sole_reader(node.name)
        if reader and isinstance(reader.op, Softmax):
            return narrow_step > _COARSEST_LOGIT
        if width != _Width.WIDE_IF_IT_MATTERS:
            return width == _Width.WIDE
        if isinstance(node.op, Softmax):  # with more classes, an even share would round to nothing
            return graph.shapes[node.name][-1] > 255
        return narrow_step**2 / 12 > _NOTICEABLE * squared_error

    def _keep(self, name: str, encoding: Encoding) -> Encoding:
        median, spread = self._calibration.centres[name]
        typical = int(encoding.encode(np.array(median)))
        self.encodings[name] = replace(
            encoding, typical=typical, spread=ceil(min(spread / encoding.scale, 2**encoding.bits))
        )
        return self.encodings[name]


def _own_grid(values: Array, span: Range) -> Encoding | None:
    """For data that began as bytes, the encoding in which firmware can pass those bytes on as they are."""
    distinct = np.unique(np.append(values.ravel()[:: max(1, values.size // 200_003)], [0, *span]))
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > 1e-6 * np.ptp(distinct)]
    if not 64 <= len(distinct) <= 256:
        return None
    steps = round(np.ptp(distinct) / np.diff(distinct).min())
    scale = np.ptp(distinct) / steps
    if steps > 255 or np.abs(distinct / scale - np.rint(distinct / scale)).max() > 0.01:
        return None
    return Encoding(float(np.float32(scale)), round(-distinct[0] / scale))


def _union(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


def _needed_ranges(graph: FloatGraph, observed: dict[str, Range]) -> dict[str, Range]:
    ranges = dict(observed)
    for name, readers in reversed(graph.readers.items()):
        if readers and name not in graph.results and name not in graph.inputs:
            ranges[name] = _union(
                ranges[it.name] if isinstance(it.op, Reshape) else it.op.needed_range(observed[name])
                for it in readers
            )
    # Equal encodings spare a state its requantizing, and give layers that share weights equal tables.
    alike = [[name, state.update] for name, state in graph.states.items()]
    for group in weight_groups(graph):
        alike += [[node.name for node in group], [node.inputs[0] for node in group]]
    for names in alike:
        ranges |= dict.fromkeys(names, _union(ranges[name] for name in names))
    return ranges


def _widths(graph: FloatGraph) -> dict[str, _Width]:
    """A tensor is as wide as the least demanding of its uses asks."""
    widths: dict[str, _Width] = {}
    for _ in range(2):  # an update is as wide as its state, whose readers come earlier
        for name in reversed(graph.shapes):
            uses = [_Width.WIDE_IF_IT_MATTERS] * (name in graph.outputs.values())
            uses += [
                widths.get(state, _Width.WIDE) for state, it in graph.states.items() if it.update == name
            ]
            for reader in graph.readers[name]:
                if isinstance(reader.op, Reshape | Rearrange):
                    uses.append(widths[reader.name])
                else:
                    uses.append(_Width.WIDE if reader.op.input_bits == 16 else _Width.NARROW)
            widths[name] = min(uses, default=_Width.NARROW)
    return widths
