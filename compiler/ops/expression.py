"""Formulas of one variable that can be stored, composed and evaluated: `X * call("sigmoid", X)`."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from crumbc.compiler.numerics.arrays import FUNCTIONS, NUMPY, Array, Arrays
from crumbc.compiler.numerics.encoding import UNBOUNDED, Range

Operand: TypeAlias = "Expression | float"


@dataclass(frozen=True)
class Expression:
    function: str
    """One of `FUNCTIONS`, or "x" for the variable, or "constant"."""
    arguments: tuple["Expression", ...] = ()
    value: float = 0.0  # of a constant

    def __add__(self, other: Operand) -> "Expression":
        return call("add", self, other)

    def __sub__(self, other: Operand) -> "Expression":
        return call("subtract", self, other)

    def __rsub__(self, other: float) -> "Expression":
        return call("subtract", other, self)

    def __mul__(self, other: Operand) -> "Expression":
        return call("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Expression":
        return call("divide", self, other)

    def __rtruediv__(self, other: float) -> "Expression":
        return call("divide", other, self)

    def __pow__(self, other: Operand) -> "Expression":
        return call("power", self, other)

    def __neg__(self) -> "Expression":
        return self * -1

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def is_constant(self) -> bool:
        return self.function == "constant"

    def of(self, inner: "Expression") -> "Expression":
        """This formula with `inner` in place of its variable."""
        if self.arguments:
            return call(self.function, *(argument.of(inner) for argument in self.arguments))
        return self if self.is_constant else inner

    def evaluate(self, xp: Arrays, x: Array) -> Array:
        if self.arguments:
            values = (part.value if part.is_constant else part.evaluate(xp, x) for part in self.arguments)
            return xp.apply(self.function, *values)
        return x * 0 + self.value if self.is_constant else x

    @property
    def line(self) -> tuple[float, float] | None:
        """(scale, shift), if this is `x * scale + shift`."""
        match self.function, [argument.line for argument in self.arguments]:
            case "x", _:
                return 1.0, 0.0
            case "constant", _:
                return 0.0, self.value
            case "add", [(a, b), (c, d)]:
                return a + c, b + d
            case "subtract", [(a, b), (c, d)]:
                return a - c, b - d
            case "multiply", [(a, b), (0, k)] | [(0, k), (a, b)]:
                return a * k, b * k
            case "divide", [(a, b), (0, k)] if k:
                return a / k, b / k
        return None

    @property
    def clamp(self) -> Range | None:
        """(low, high), if this only limits x to a range that holds zero."""
        if self.line == (1, 0):
            return UNBOUNDED
        if self.function not in ("maximum", "minimum"):
            return None
        inner, limit = sorted(self.arguments, key=lambda argument: argument.is_constant)
        if not limit.is_constant or (so_far := inner.clamp) is None:
            return None
        low = max(so_far[0], limit.value) if self.function == "maximum" else so_far[0]
        high = min(so_far[1], limit.value) if self.function == "minimum" else so_far[1]
        return (low, high) if low <= 0 <= high else None


X = Expression("x")


def call(function: str, *arguments: Operand) -> Expression:
    """One of `FUNCTIONS`, applied to formulas or numbers."""
    assert function in FUNCTIONS, function
    parts = tuple(
        a if isinstance(a, Expression) else Expression("constant", value=float(a)) for a in arguments
    )
    if all(part.is_constant for part in parts):
        return Expression("constant", value=float(NUMPY.apply(function, *(part.value for part in parts))))
    return Expression(function, parts)


def clip(inner: Expression, low: float, high: float) -> Expression:
    floored = inner if low == -np.inf else call("maximum", inner, low)
    return floored if high == np.inf else call("minimum", floored, high)
