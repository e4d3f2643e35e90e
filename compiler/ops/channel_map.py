"""A function of one value between tensors whose channels each have their own scale and offset."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import ChannelScales, Encoding, Range
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op
from crumbc.compiler.ops.map import Map, interpolate

_SEGMENT_BITS = 7  # as in crumb_channel_map.h
_MOST_CURVES, _TOLERANCE = 16, 2**-11  # of the output's range
_LINE = (("bias", "i4"), ("multiplier", "i2"), ("shift", "u1"))
CHANNEL_FIELDS = np.dtype(
    [*((f"{side}_{field}", kind) for field, kind in _LINE for side in ("in", "out")), ("curve", "u1")]
)


@dataclass(frozen=True, eq=False)
class ChannelMap(Op):
    """`function` on the real values. The scales are flat, and vary along the last axis."""

    function: Map
    source: ChannelScales
    result: ChannelScales
    domain: Range  # the real inputs of all the channels

    @property
    def kind(self) -> str:
        return "map"

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        return self.result.from_real(self.function.run(xp, self.source.to_real(inputs[0])))

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        """One curve spans all the channels. Those that it is too coarse for get more, over less."""
        source, count = inputs[0], shapes[0][-1]
        stored = np.linspace(*source.limits, 256).round()[:, None].repeat(count, 1)
        real = self.source.to_real((stored - source.zero) * source.scale)
        wanted = np.clip(self.result.from_real(self.function.run(NUMPY, real)), *output.range)
        is_judged = (real >= self.domain[0]) & (real <= self.domain[1]) & ~np.isnan(wanted)
        lows, highs = np.clip(real[[0, -1]], *self.domain)

        channels, curves = np.zeros(count, CHANNEL_FIELDS), list[Array]()
        errors, members, pending = np.full(count, np.inf), np.ones(count, bool), np.ones(count, bool)
        while len(curves) < _MOST_CURVES:
            trial = self._on_one_curve((lows[members].min(), highs[members].max()), members, source, output)
            error = np.abs(output.decode(trial.run(stored)) - wanted).max(0, initial=0, where=is_judged)
            if (is_better := pending & (error < errors / 2)).any():
                trial.channels["curve"] = len(curves)
                channels[is_better], errors[is_better] = trial.channels[is_better], error[is_better]
                curves += [*trial.curves]
            if members.sum() == 1 or not is_better.any():
                pending[np.argmax(np.where(members, highs - lows, -1))] = False
            pending &= errors > _TOLERANCE * np.ptp(output.range) + output.scale / 2
            if not pending.any():
                break
            widest = np.argmax(np.where(pending, highs - lows, -1))
            span = highs[widest] - lows[widest]
            members = pending & (lows >= lows[widest] - span / 2) & (highs <= highs[widest] + span / 2)
        return IntChannelMap(channels, np.stack(curves), output)

    def _on_one_curve(
        self, domain: Range, members: Array, source: Encoding, output: Encoding
    ) -> "IntChannelMap":
        argument, reached = Encoding.spanning(domain), self.function.run(NUMPY, np.linspace(*domain, 4097))
        held = np.broadcast_to(self.result.to_real(np.array(output.range)[:, None]), (2, len(members)))[
            :, members
        ]
        # Room past what the channels hold keeps a corner out of the curve, where a channel saturates.
        low, high = held.min() - np.ptp(held) / 2, held.max() + np.ptp(held) / 2
        reached = np.clip(reached[~np.isnan(reached)], low, high)
        value = Encoding.spanning((reached.min(initial=high), reached.max(initial=low)))
        points = self.function.curve(argument, value, _SEGMENT_BITS).points

        entering = self.source.scale.astype(np.float64) * source.scale / argument.scale
        leaving = value.scale / self.result.scale.astype(np.float64) / output.scale
        start, end = (it.offset.astype(np.float64) for it in (self.source, self.result))
        lines = {
            "in": (entering, start / argument.scale + argument.zero - entering * source.zero),
            "out": (leaving, output.zero - leaving * (value.zero + end / value.scale)),
        }
        channels = np.zeros(len(members), CHANNEL_FIELDS)
        for side, line in lines.items():
            for field, values in _fixed_point(*line).items():
                channels[f"{side}_{field}"] = values
        return IntChannelMap(channels, points[None], output)


def _fixed_point(slope: Array, intercept: Array) -> dict[str, Array]:
    """Each line at its own shift. No 16-bit value can overflow it."""
    slope, intercept = np.minimum(slope, 32767), np.clip(intercept, -(2**29), 2**29)
    room = np.minimum(32767 / np.maximum(slope, 1e-30), 2**30 / (np.abs(intercept) + 1))
    shift = np.floor(np.log2(room))
    multiplier, bias = np.rint(slope * 2**shift), np.floor((intercept + 0.5) * 2**shift)
    return {"multiplier": multiplier, "bias": bias, "shift": shift}


@dataclass(frozen=True, eq=False)
class IntChannelMap(IntOp):
    """Each channel's `in` line leads to the 16-bit argument of its curve, and its `out` line on from that."""

    channels: Array  # of CHANNEL_FIELDS
    curves: Array  # int16, [curve][point]
    result: Encoding

    @property
    def kind(self) -> str:
        return "map"

    @property
    def rowwise(self) -> bool:
        return True

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def run(self, *inputs: Array) -> Array:
        values = np.clip(self._line("in", inputs[0]), -32768, 32767)
        for number, points in enumerate(self.curves):
            its = self.channels["curve"] == number
            values[..., its] = interpolate(points, values[..., its])
        return self.result.saturate(self._line("out", values))

    def _line(self, side: str, x: Array) -> Array:
        bias, multiplier, shift = (self.channels[f"{side}_{field}"] for field, _ in _LINE)
        return np.asarray((x.astype(np.int64) * multiplier + bias) >> shift)
