"""The geometry that convolutions and pools share."""

from dataclasses import dataclass, replace
from math import prod

Shape = tuple[int, ...]
Pair = tuple[int, int]


def as_image(shape: Shape) -> tuple[int, int, int]:
    """Any shape as (height, width, channels): a sequence is one row, and a vector is one pixel."""
    *rows, width, channels = (1, 1, *shape)
    return prod(rows), width, channels


@dataclass(frozen=True)
class Window:
    """Each pair is (vertical, horizontal); `padding` is ((top, bottom), (left, right))."""

    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: tuple[Pair, Pair] = ((0, 0), (0, 0))

    @property
    def span(self) -> Pair:
        """The rows and columns that one window reaches across."""
        rows, columns = ((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True))
        return rows, columns

    @property
    def is_padded(self) -> bool:
        return any(any(sides) for sides in self.padding)

    def padded_same(self, shape: Shape) -> "Window":
        """With TensorFlow's "same" padding for an input of `shape`: an odd pixel goes after."""
        sizes = zip(as_image(shape)[:2], self.stride, self.span, strict=True)
        down, across = (max((size - 1) // step * step + span - size, 0) for size, step, span in sizes)
        return replace(self, padding=((down // 2, down - down // 2), (across // 2, across - across // 2)))

    def output_size(self, height: int, width: int) -> Pair:
        sizes = zip((height, width), self.padding, self.span, self.stride, strict=True)
        rows, columns = ((size + sum(sides) - span) // step + 1 for size, sides, span, step in sizes)
        if min(rows, columns) < 1:
            raise ValueError(f"a {self.span[0]}x{self.span[1]} window does not fit {height}x{width} pixels")
        return rows, columns

    def output_shape(self, shape: Shape, channels: int) -> Shape:
        """The output's shape, in the rank of the input's."""
        height, width, _ = as_image(shape)
        rows, columns = self.output_size(height, width)
        if (rows, columns) == (height, width):
            return (*shape[:-1], channels)
        if prod(shape[:-3]) != 1:
            raise ValueError(f"windows slide over one image, and the shape {shape} holds several")
        return (*shape[:-3], rows, columns, channels)
