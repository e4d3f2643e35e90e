"""A new shape for the same values. It costs nothing on the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding, Range
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op, Operator


@dataclass(frozen=True, eq=False)
class _Reshaping(Operator):
    to: Shape

    def shape(self, *inputs: Shape) -> Shape:
        if prod(inputs[0]) != prod(self.to):
            raise ValueError(f"{inputs[0]} cannot be reshaped to {self.to}")
        return self.to


class Reshape(_Reshaping, Op):
    def run(self, xp: Arrays, *inputs: Array) -> Array:
        return xp.reshape(inputs[0], self.to)

    def encoding(self, inputs: Sequence[Encoding], observed: Range, bits: int) -> Encoding:
        return inputs[0]

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        return IntReshape(self.to)


class IntReshape(_Reshaping, IntOp):
    def run(self, *inputs: Array) -> Array:
        return NUMPY.reshape(inputs[0], self.to)
