"""The position of the first greatest value along the last axis, which is left with a length of one."""

from collections.abc import Sequence
from dataclasses import dataclass

from crumbc.compiler.numerics.arrays import Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding, Range
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op

_LONGEST = 32768


@dataclass(frozen=True, eq=False)
class ArgMax(Op):
    size: int  # of the last axis

    @property
    def input_bits(self) -> int:
        return 16  # rounding makes ties

    def shape(self, *inputs: Shape) -> Shape:
        if inputs[0][-1:] != (self.size,) or self.size > _LONGEST:
            raise ValueError(f"argmax takes a last axis of 1 to {_LONGEST:,} values, and not {inputs[0]}")
        return (*inputs[0][:-1], 1)

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        return xp.reduce(inputs[0], "argmax")

    def encoding(self, inputs: Sequence[Encoding], observed: Range, bits: int) -> Encoding:
        return Encoding(1.0, 0, 8 if self.size <= 256 else 16)

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        assert (output.scale, output.zero) == (1, 0)
        return IntArgMax(output)


@dataclass(frozen=True, eq=False)
class IntArgMax(IntOp):
    result: Encoding

    @property
    def rowwise(self) -> bool:
        return True

    def shape(self, *inputs: Shape) -> Shape:
        return (*inputs[0][:-1], 1)

    def run(self, *inputs: Array) -> Array:
        return self.result.saturate(inputs[0].argmax(-1, keepdims=True))
