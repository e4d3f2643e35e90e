"""The greater or the lesser of two tensors, element by element."""

from collections.abc import Sequence
from dataclasses import dataclass

from crumbc.compiler.numerics.arrays import NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.ops.base import IntOp, Op
from crumbc.compiler.ops.broadcast import Binary, aligned
from crumbc.compiler.ops.rescale import Rescale


@dataclass(frozen=True, eq=False)
class _Choosing(Binary):
    maximum: bool

    @property
    def kind(self) -> str:
        return "maximum" if self.maximum else "minimum"


@dataclass(frozen=True, eq=False)
class Extremum(_Choosing, Op):
    maximum: bool = True

    def run(self, xp: Arrays, *inputs: Array) -> Array:
        return xp.apply(self.kind, *aligned(xp, *inputs))

    def to_integer(self, inputs: Sequence[Encoding], output: Encoding, shapes: Sequence[Shape]) -> IntOp:
        return IntExtremum(self.maximum, tuple(Rescale.between(source, output) for source in inputs))


@dataclass(frozen=True, eq=False)
class IntExtremum(_Choosing, IntOp):
    rescales: tuple[Rescale, ...]

    @property
    def rowwise(self) -> bool:
        return True

    def run(self, *inputs: Array) -> Array:
        pairs = zip(self.rescales, aligned(NUMPY, *inputs), strict=True)
        return NUMPY.apply(self.kind, *(rescale(x) for rescale, x in pairs))
