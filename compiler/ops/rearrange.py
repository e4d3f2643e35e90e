"""All data movement: transposing, slicing, padding, concatenating, gathering, scattering and repeating."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import prod

import numpy as np

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding, Range
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op, Operator
from crumbc.compiler.ops.rescale import Rescale


@dataclass(frozen=True, eq=False)
class _Moving(Operator):
    index: Array
    constants: Array = field(default_factory=lambda: np.zeros(0, np.float32))

    def shape(self, *inputs: Shape) -> Shape:
        total = sum(map(prod, inputs)) + len(self.constants)
        if not self.index.size:
            raise ValueError("its output is empty")
        if not -total <= self.index.min() <= self.index.max() < total:
            raise ValueError("one of its indices is out of range")
        return self.index.shape

    def _move(self, xp: Arrays, inputs: Sequence[Array]) -> Array:
        parts = [xp.reshape(x, (prod(x.shape[1:]),)) for x in inputs]
        if len(self.constants):
            parts.append(xp.repeat(np.asarray(self.constants), inputs[0]))
        joined = xp.concatenate(parts, 1) if len(parts) > 1 else parts[0]
        index = self.index % joined.shape[1] if self.index.min() < 0 else self.index
        return xp.take(joined, index, 1)


@dataclass(frozen=True, eq=False)
class Rearrange(_Moving, Op):
    """output[i] = concatenate(flattened inputs, constants)[index[i]]. Negative indices count from the end."""

    @staticmethod
    def positions(*shapes: Shape) -> list[Array]:
        """Each input as an array of its own indices. What numpy does to these gives the `index` for it."""
        starts = accumulate(map(prod, shapes), initial=0)
        pairs = zip(starts, shapes, strict=False)
        return [
            np.arange(start, start + prod(shape), dtype=np.int32).reshape(shape) for start, shape in pairs
        ]

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        return self._move(xp, inputs)

    def encoding(self, inputs: Sequence[Encoding], observed: Range, bits: int) -> Encoding:
        """An input's own encoding, where it serves: plain copies are faster, and lose nothing."""
        widest = max(inputs, key=lambda source: source.range[1] - source.range[0])
        low, high = widest.range[0] - widest.scale / 2, widest.range[1] + widest.scale / 2
        needed = [*self.constants, *(observed if len(set(inputs)) > 1 else ())]
        same_width = all(source.bits == widest.bits for source in inputs)
        if same_width and widest.bits == bits and all(low <= value <= high for value in needed):
            return widest
        return Encoding.covering(observed, bits)

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        rescales = tuple(None if source == output else Rescale.between(source, output) for source in inputs)
        return IntRearrange(self.index, output.encode(np.asarray(self.constants, np.float32)), rescales)


@dataclass(frozen=True, eq=False)
class IntRearrange(_Moving, IntOp):
    """The constants are stored values."""

    rescales: tuple[Rescale | None, ...] = (None,)
    """For each input; None where it already has the output's encoding."""

    def run(self, *inputs: Array) -> Array:
        pairs = zip(self.rescales, inputs, strict=True)
        return self._move(NUMPY, [rescale(x) if rescale else x for rescale, x in pairs])
