"""Codebooks whose levels are sums of bit planes, which is what the lookup kernels need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.weights import IntMatrix


@dataclass(frozen=True, eq=False)
class Digits:
    """level = lowest + sum(factor * digit), in no more bits than the codes have."""

    matrix: IntMatrix
    book: Array  # uint8, [digit][code]
    planes: int  # the bits of each digit
    factors: tuple[int, ...]
    lowest: int

    @staticmethod
    def of(matrix: IntMatrix) -> "Digits | None":
        lowest = int(matrix.codebook[0])
        rises = matrix.rises
        step = max(int(np.gcd.reduce(rises)), 1)
        if rises[-1] // step < 2**matrix.bits:
            book, planes, factors = [rises // step], max(int(rises[-1] // step).bit_length(), 1), [step]
        elif len(rises) == 4 and rises[1] + rises[2] == rises[3]:
            book, planes, factors = [np.arange(4) % 2, np.arange(4) // 2], 1, rises[1:3].tolist()
        else:
            return None
        return Digits(matrix, np.array(book, np.uint8), planes, tuple(factors), lowest)

    @cached_property
    def values(self) -> Array:
        """[digit][channel][input]"""
        values = self.book.take(self.matrix.codes, axis=1)
        values[:, self.matrix.scale == 0] = self.middle  # such rows are ignored, and must not set any bound
        return values

    @property
    def middle(self) -> int:
        return 1 << self.planes - 1

    def packed_planes(self) -> Array:
        """Bytes, [digit][channel][plane, top first][eight inputs, the first in bit 0]."""
        shifts = np.arange(self.planes, dtype=np.uint8)[::-1, None]
        return np.packbits(self.values[:, :, None, :] >> shifts & 1, axis=-1, bitorder="little")
