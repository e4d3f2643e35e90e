"""Chooses how a convolution's weights are stored and multiplied."""

from dataclasses import dataclass, replace

from crumbc.compiler.lower.dual.operands import (
    LANE_LIMITS,
    Levels,
    centre_of,
    has_lanes,
    in_column_order,
    in_stream_order,
    is_read_as_stored,
    operands_of,
    pack_operands,
    pad_groups,
    typical_magnitude,
)
from crumbc.compiler.lower.packing import packed_codes, pad_axis, round_up
from crumbc.compiler.lower.program import Record, Table, Value
from crumbc.compiler.ops import IntConv

NO_LIMIT = 0xFFFF  # from crumb_conv_dual.h

_BLOCK, _FRUGAL_BLOCK = 32, 8  # channels whose sums are stored at once
_UNPACKED_BYTES, _FRUGAL_UNPACKED_BYTES = 3072, 512
_FEWEST_UNPACKED = 8  # channels in a pass; with fewer, widening the inputs again takes much of the time
_UNPACKING_CODE_BYTES = 700
_SHORT_CHUNK = 24  # inputs


@dataclass(frozen=True)
class Weights:
    bits: int  # of the operands
    levels: Levels
    block: int
    limit: int = NO_LIMIT
    centre: int = 0
    codes: Record | None = None  # if they are unpacked into the scratch

    @property
    def has_lanes(self) -> bool:
        return self.bits in LANE_LIMITS

    @property
    def group_channels(self) -> int:
        return 4 if self.has_lanes else 2

    @property
    def scratch(self) -> int:
        return 2 * self.block * round_up(self.levels.levels.shape[1], 4) if self.codes else 0

    def table(self, strip_depth: int | None) -> Value:
        """For the strip kernels, if the channels of a column are given."""
        if self.codes:
            return self.codes
        levels = in_column_order(self.levels.levels, strip_depth) if strip_depth else self.levels.levels
        operands = operands_of(pad_axis(levels, 1, 8 if self.bits == 3 else 4), self.bits, accumulators=2)
        return Table(pack_operands(operands, self.bits), "weights")


def choose_weights(op: IntConv, frugal: bool) -> Weights:
    matrix, width = op.matrix, op.out_channels // op.groups
    if not is_read_as_stored(matrix):
        return _unpacked(op, frugal)
    block = _FRUGAL_BLOCK if frugal else min(_BLOCK, round_up(width, _FRUGAL_BLOCK))
    wide = Weights(max(matrix.bits, 4), Levels.of(matrix).padded(2, op.groups), block)
    if not has_lanes(matrix):
        return wide
    lanes = _in_lanes(op, block)
    inputs = matrix.codes.shape[1]
    load = typical_magnitude(op.source, lanes.centre)
    chunks_are_short = load * min(inputs, _SHORT_CHUNK) > lanes.limit
    # Such a layer, usually on a model's raw inputs, is faster without lanes. A small one takes less flash at
    # 4 bits than the code that would unpack it.
    if chunks_are_short and matrix.codes.size * (4 - matrix.bits) <= 8 * _UNPACKING_CODE_BYTES:
        return wide
    return lanes


def _in_lanes(op: IntConv, block: int) -> Weights:
    bits, inputs = op.matrix.bits, op.matrix.codes.shape[1]
    levels = Levels.of(op.matrix).padded(4, op.groups).in_lanes(bits)
    if (light := levels.lightened(bits)).never_overflows(bits):
        return Weights(bits, light, block)
    centre = centre_of(op.source, inputs, bits, share=0.5)
    if not centre:
        return Weights(bits, levels, block, LANE_LIMITS[bits])
    # The low lanes start in the middle of their range, and may move half of it either way.
    limit, levels = LANE_LIMITS[bits] // 2, levels.centred(centre)
    start = limit * (2**bits - 1) * levels.is_low_lane
    return Weights(bits, replace(levels, bias=levels.bias - start * levels.scale), block, limit, centre)


def _unpacked(op: IntConv, frugal: bool) -> Weights:
    matrix, width = op.matrix, op.out_channels // op.groups
    inputs = round_up(matrix.codes.shape[1], 4)
    fitting = (_FRUGAL_UNPACKED_BYTES if frugal else _UNPACKED_BYTES) // (2 * inputs + 12)
    most = max(fitting // 2 * 2, 2 if frugal or inputs > 1024 else _FEWEST_UNPACKED)
    passes = -(-width // most)
    codes = in_stream_order(pad_groups(matrix.codes, op.groups, 2), accumulators=2)
    record = Record("crumb_codes", packed_codes(codes, matrix.bits, matrix.codebook))
    return Weights(16, Levels.of(matrix).padded(2, op.groups), round_up(-(-width // passes), 2), codes=record)
