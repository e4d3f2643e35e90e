"""A spec in the whole numbers that the encoder and the decoder share."""

from binascii import crc_hqx
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.quantizers import Design, check_request, make_design
from crumbc.sim.stream.spec import LINEAR, Coding, StreamSpec

FRAMING_BYTES = 4  # the sequence number and the CRC
RICE_ESCAPE = 8
_POSITION_BITS = 16  # in front of a quantizer's thresholds
_TOP_POSITION = 2**_POSITION_BITS - 1


class Range(NamedTuple):
    """A `crumb_stream_range`."""

    low: int
    span: int
    gain: int
    shift: int

    @property
    def high(self) -> int:
        return self.low + self.span


@dataclass(frozen=True, eq=False)
class Wire:
    spec: StreamSpec
    scales: Array
    ranges: list[Range]
    wide: bool
    thresholds: list[int]
    levels: Array | None
    """The position that each code stands for, unless the code is the position."""

    @staticmethod
    def of(spec: StreamSpec) -> "Wire":
        if spec.range is None:
            raise InputError("the stream's spec has no range. Add range = [low, high], or give sample data.")
        scales = np.broadcast_to(np.array(spec.scale or 1, np.float64), spec.channels)
        ends = _counts(spec.ends, scales, spec.scale is None)
        thresholds, levels = ([], None) if spec.quantizer == LINEAR else _positions(spec)
        bits = spec.bits if levels is None else _POSITION_BITS
        wide = bits > 16 or max(high - low for low, high in ends) >= 2**16
        return Wire(
            spec, scales, [_range(low, high, bits, wide) for low, high in ends], wide, thresholds, levels
        )

    @cached_property
    def fields(self) -> dict[str, int]:
        """The numbers of a `crumb_stream_format`."""
        spec = self.spec
        fields = {
            "window": spec.window,
            "channels": spec.channels,
            "decimation": spec.decimation,
            "bits": spec.bits,
            "coding": get_args(Coding).index(spec.coding),
            "delta_bits": spec.delta_bits or 0,
        }
        # The CRC starts from a digest of the format, so that a packet of another format fails it.
        numbers = [
            *fields.values(),
            *(end for it in self.ranges for end in (it.low, it.high)),
            *self.thresholds,
        ]
        seed = crc_hqx(np.array(numbers, ">i4").tobytes(), 0xFFFF)
        return fields | {
            "shared_range": int(len(set(self.ranges)) == 1),
            "wide": int(self.wide),
            "crc_seed": seed,
            "kept": spec.kept,
        }

    @property
    def code_bytes(self) -> int:
        """Of a code while its window fills."""
        return next(width for width in (1, 2, 4) if self.spec.bits <= 8 * width)

    @property
    def most_bytes(self) -> int:
        spec, step = self.spec, self.spec.delta_bits or 0
        later = {"rice": RICE_ESCAPE + spec.bits, "lossy-delta": step}.get(spec.coding, step + spec.bits)
        return FRAMING_BYTES + -(-spec.channels * (spec.bits + (spec.kept - 1) * later) // 8)

    def counts(self, real: Array) -> Array:
        """What the sensor would have given for these values, [...][channel]."""
        return np.ascontiguousarray(np.clip(np.rint(real / self.scales), -(2**31), 2**31 - 1), np.int32)

    def real(self, codes: Array) -> Array:
        """What codes stand for, [...][channel]."""
        low, span, gain, shift = np.array(self.ranges, np.float64).T
        count = 2**shift / gain
        above = (codes if self.levels is None else self.levels[codes]) * count
        if self.levels is None:  # where every count has a code of its own, it comes back exactly
            above = np.where(count <= 1, np.rint(above), above)
        return np.asarray((low + np.minimum(above, span)) * self.scales)


def _counts(ends: Array, scales: Array, is_unscaled: bool) -> list[list[int]]:
    counts = np.rint(ends / scales[:, None])
    if is_unscaled and (ends % 1).any():
        raise InputError(
            "the stream's range is in real units, and the encoder takes whole counts. "
            "Add scale, the real value of one count, such as scale = 0.001 for thousandths."
        )
    if counts.min() < -(2**31) or counts.max() >= 2**31 or (counts[:, 0] == counts[:, 1]).any():
        raise InputError("the stream's range must span at least one count and fit int32. Check its scale.")
    return [[int(low), int(high)] for low, high in counts]


def _range(low: int, high: int, bits: int, wide: bool) -> Range:
    """The largest shift at which the gain and the product fit."""
    top, shift = 2**bits - 1, 63 if wide else 32 - bits
    while (gain := (top << shift) // (high - low)) >= 2**32:
        shift -= 1
    return Range(low, high - low, gain, shift)


def _positions(spec: StreamSpec) -> tuple[list[int], Array]:
    """A quantizer's thresholds and levels, with its support laid over the range."""
    check_request(spec.quantizer_settings, spec.bits)
    if spec.codebook:
        design, reach = Design.nearest(spec.codebook), 1.0
    else:
        design = make_design(spec.quantizer_settings, spec.bits)
        unbounded = 2 * design.levels[-1] - design.thresholds[-1]
        reach = design.support if np.isfinite(design.support) else unbounded
    thresholds, levels = (
        (part / reach + 1) / 2 * _TOP_POSITION for part in (design.thresholds, design.levels)
    )
    below = np.clip(np.ceil(thresholds - 1e-6) - 1, 0, _TOP_POSITION).astype(int).tolist()
    spare = 2**spec.bits - len(levels)
    return below + [_TOP_POSITION] * spare, np.pad(levels, (0, spare), "edge")
