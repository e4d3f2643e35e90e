"""An image at 1 to 7 bits a channel, and the operator that widens it for the first layer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Operator


@dataclass(frozen=True, eq=False)
class ImagePacking:
    """Rows of codes with the channels interleaved, low bits first, each row padded to whole words."""

    height: int
    width: int
    channels: int
    bits: int
    method: str
    codes: Array
    """uint8, [channel][pixel]: the code of each pixel value. One row may serve all channels."""
    levels: Array
    """uint8, [channel][code]: the pixel value that each code stands for, with as many rows."""
    black: Array
    """[channel]: the model's real input for a pixel of 0."""
    white: Array
    planar: bool = False
    """The source model takes its channels first."""

    @property
    def row_values(self) -> int:
        return self.width * self.channels

    @property
    def row_bytes(self) -> int:
        return -(-self.row_values * self.bits // 32) * 4

    @property
    def diffuses(self) -> bool:
        return self.method == "floyd-steinberg"

    @property
    def error_bytes(self) -> int:
        """What the encoder carries between rows. C has no empty arrays."""
        return 2 * (self.row_values + 2 * self.channels) if self.diffuses else 1

    @property
    def fields(self) -> dict[str, int]:
        """The numbers of a `crumb_image_format`."""
        return {
            "row_values": self.row_values,
            "channels": self.channels,
            "bits": self.bits,
            "tables": len(self.codes),
        }

    @property
    def real_levels(self) -> Array:
        """[channel][code]: the model's real input for each code."""
        real = self.black[:, None] + (self.white - self.black)[:, None] * self.levels / 255
        return np.asarray(real, np.float32)

    def look_up(self, table: Array, packed: Array) -> Array:
        """`table[channel][code]` for packed rows, as [row][column][channel]."""
        rows = packed.reshape(-1, self.row_bytes)
        bits = np.unpackbits(rows, axis=1, count=self.row_values * self.bits, bitorder="little")
        codes = bits[:, :: self.bits].copy()
        for place in range(1, self.bits):
            codes |= bits[:, place :: self.bits] << place
        return np.asarray(table[np.arange(self.channels), codes.reshape(-1, self.width, self.channels)])


@dataclass(frozen=True, eq=False)
class IntUnpack(IntOp):
    """From packed rows, [..][row][1][byte], to stored values, [..][row][column][channel]."""

    rowwise: ClassVar[bool] = True
    transient: ClassVar[bool] = True

    packing: ImagePacking
    values: Array  # uint8, [channel][code]

    def shape(self, *inputs: Shape) -> Shape:
        return (*inputs[0][:-2], self.packing.width, self.packing.channels)

    def run(self, *inputs: Array) -> Array:
        (packed,) = inputs
        return self.packing.look_up(self.values, packed).reshape(self.shape(packed.shape))


def packing_of(ops: Iterable[Operator]) -> ImagePacking | None:
    """How a model's image is packed, if it is."""
    return next((op.packing for op in ops if isinstance(op, IntUnpack)), None)
