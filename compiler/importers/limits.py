"""How large a model may be. Each limit is far beyond what fits a microcontroller."""

from collections.abc import Iterable
from math import prod

from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.window import Shape

FILE_BYTES = 256 << 20  # on disk, and again once unpacked
TENSOR_VALUES = 1 << 25
TOTAL_VALUES = 1 << 28  # over all tensors that the layers compute
WINDOW_VALUES = 1 << 28  # over all the windows of one layer
MACS = 1 << 33
LAYERS = 50_000  # with loops unrolled


class TooLarge(InputError):
    def __init__(self, what: str, amount: int, limit: int) -> None:
        super().__init__(f"{what} {amount:,}, and the limit is {limit:,}. Use a smaller model or input")


def require(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise TooLarge(what, amount, limit)


def require_layers(count: int) -> None:
    require("its layers, with loops unrolled, number at least", count, LAYERS)


def checked_shape(sizes: Iterable[int]) -> Shape:
    """`sizes` as a shape that is safe to allocate. Call it before making an array that a file asks for."""
    shape = tuple(int(size) for size in sizes)
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {shape} has a negative size")
    values = prod(max(size, 1) for size in shape)
    require(f"the values in a tensor of shape {shape} number", values, TENSOR_VALUES)
    return shape
