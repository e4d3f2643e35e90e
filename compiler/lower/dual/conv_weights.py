"""The ways to store and multiply a convolution's weights."""

from dataclasses import dataclass, replace
from functools import cached_property

from crumbc.compiler.lower.dual.operands import (
    LANE_LIMITS,
    Levels,
    centre_of,
    has_lanes,
    in_column_order,
    in_stream_order,
    operands_of,
    pack_operands,
    pad_groups,
)
from crumbc.compiler.lower.packing import channel_table, packed_codes, pad_axis, round_up, short_channels
from crumbc.compiler.lower.program import Record, Table, Value
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import IntConv
from crumbc.runtime_c import constant

NO_LIMIT = constant("CRUMB_NO_LIMIT")


@dataclass(frozen=True)
class Weights:
    bits: int  # of the operands
    levels: Levels
    limit: int = NO_LIMIT
    centre: int = 0
    codes: Record | None = None  # if they are unpacked into the scratch

    @staticmethod
    def as_stored(op: IntConv) -> "Weights":
        """For a matrix that `is_read_as_stored`."""
        bits, inputs = op.matrix.bits, op.matrix.codes.shape[1]
        if not has_lanes(op.matrix):
            return Weights(bits, Levels.of(op.matrix).padded(2, op.groups))
        levels = Levels.of(op.matrix).padded(4, op.groups).in_lanes(bits)
        if (light := levels.lightened(bits)).never_overflows(bits):
            return Weights(bits, light)
        centre = centre_of(op.source, inputs, bits, share=0.5)
        if not centre:
            return Weights(bits, levels, LANE_LIMITS[bits])
        # The low lanes start in the middle of their range, and may move half of it either way.
        limit, levels = LANE_LIMITS[bits] // 2, levels.centred(centre)
        start = limit * (2**bits - 1) * levels.is_low_lane
        return Weights(bits, replace(levels, bias=levels.bias - start * levels.scale), limit, centre)

    @staticmethod
    def unpacked(op: IntConv) -> "Weights":
        matrix = op.matrix
        codes = in_stream_order(pad_groups(matrix.codes, op.groups, 2), accumulators=2)
        record = Record("crumb_codes", packed_codes(codes, matrix.bits, matrix.codebook))
        return Weights(16, Levels.of(matrix).padded(2, op.groups), codes=record)

    @property
    def has_lanes(self) -> bool:
        return self.bits in LANE_LIMITS

    @property
    def group_channels(self) -> int:
        return 4 if self.has_lanes else 2

    @cached_property
    def channels(self) -> Table:
        return channel_table(self.levels.scale, self.levels.offset, self.levels.bias)

    @cached_property
    def short_channels(self) -> dict[str, Value]:
        return short_channels(self.levels.scale, self.levels.offset, self.levels.bias)

    def table(self, column_depth: int | None) -> Value:
        """For `crumb_tile_columns`, if the channels of a column are given."""
        levels, unit = self.levels.levels, 8 if self.bits == 3 else 4

        def pack() -> Array:
            ordered = in_column_order(levels, column_depth) if column_depth else levels
            return pack_operands(
                operands_of(pad_axis(ordered, 1, unit), self.bits, accumulators=2), self.bits
            )

        return self.codes or Table.of_weights(len(levels) * round_up(levels.shape[1], unit), self.bits, pack)
