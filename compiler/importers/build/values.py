"""What flows between layers while a model is read: constants, and views of computed tensors.

Moving data (reshape, transpose, slice, concatenate, pad, gather...) makes no node. It only changes a view's
table of where each value comes from, with the very numpy call that would move a constant. Chains of moves
therefore compose by themselves, and a transpose that a later one undoes costs nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import prod
from typing import TypeAlias

import numpy as np

from crumbc.compiler.importers.limits import checked_shape
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import Shape


class Unsupported(Exception):
    """A valid layer that Crumb cannot compile. The message completes "KIND ...", as in "with 3 axes"."""


@dataclass(frozen=True)
class Source:
    """An input, a state or a node's output."""

    name: str
    shape: Shape

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A view. `index` counts through the flattened sources, end to end; `~i` stands for `constants[i]`."""

    sources: tuple[Source, ...]
    index: Array
    constants: Array = field(default_factory=lambda: np.empty(0, np.float32))

    @staticmethod
    def of(name: str, shape: Shape) -> "Tensor":
        return Tensor((Source(name, shape),), _counting(prod(checked_shape(shape))).reshape(shape))

    @property
    def shape(self) -> Shape:
        return self.index.shape

    @property
    def ndim(self) -> int:
        return self.index.ndim

    @property
    def size(self) -> int:
        return self.index.size

    @property
    def only_source(self) -> Source | None:
        """The source, if every value comes from that one."""
        return self.sources[0] if len(self.sources) == 1 and not self.constants.size else None

    @property
    def is_whole(self) -> bool:
        """Whether this is one source in its stored order, under whatever shape."""
        source = self.only_source
        if source is None or source.size != self.size:
            return False
        return np.array_equal(self.index.reshape(-1), _counting(self.size))

    def reshape(self, shape: Sequence[int]) -> "Tensor":
        return replace(self, index=self.index.reshape(shape))

    def transpose(self, axes: Sequence[int]) -> "Tensor":
        return replace(self, index=self.index.transpose(axes))

    def stored_order(self) -> list[int]:
        """The axes from outermost to innermost in memory. Transposed so, a view most often is whole."""
        index = self.index
        corner = np.unravel_index(np.argmax(index >= 0), self.shape) if self.constants.size else None
        steps = {}
        for axis, size in enumerate(self.shape):
            if size > 1:
                line = index[tuple(
                    slice(None) if other == axis else corner[other] if corner else 0
                    for other in range(self.ndim)
                )]  # fmt: skip
                gaps = np.abs(np.diff(line[line >= 0]))
                if gaps.any():
                    steps[axis] = int(gaps[gaps > 0].min())
        # Axes that say nothing of the order keep their places.
        moved = iter(sorted(steps, key=lambda axis: -steps[axis]))
        return [next(moved) if axis in steps else axis for axis in range(self.ndim)]


Value: TypeAlias = Tensor | Array


@cache
def _counting_to_power(exponent: int) -> Array:
    numbers = np.arange(1 << exponent, dtype=np.int32)
    numbers.flags.writeable = False
    return numbers


def _counting(size: int) -> Array:
    """0, 1, 2... in memory that all whole tensors share."""
    return _counting_to_power((size - 1).bit_length())[:size]


def constant(value: Value | None, what: str) -> Array:
    """`value`, which must be known when compiling."""
    if isinstance(value, Tensor):
        raise Unsupported(f"with {what} computed at run time")
    if value is None:
        raise ValueError(f"it has no {what}")
    return np.asarray(value)


def integers(value: Value | None, what: str) -> list[int]:
    return [int(number) for number in constant(value, what).reshape(-1)]


def move(function: Callable[..., Array], *values: Value) -> Value:
    """Applies a numpy function that only moves, drops or repeats the values of its arguments."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    if not tensors:
        return np.asarray(function(*values))
    if len(values) == 1:
        return _pruned(replace(tensors[0], index=np.asarray(function(tensors[0].index))))
    sources = tuple(dict.fromkeys(source for tensor in tensors for source in tensor.sources))
    pools = [value.constants if isinstance(value, Tensor) else np.ravel(value) for value in values]
    constants = np.unique(np.concatenate(pools).astype(np.float32))
    starts = dict(zip(sources, _starts(sources), strict=False))
    indices = [
        _reindexed(value, starts, constants) if isinstance(value, Tensor) else _places(value, constants)
        for value in values
    ]
    return _pruned(Tensor(sources, np.asarray(function(*indices)), constants))


def _starts(sources: Sequence[Source]) -> Array:
    return np.cumsum([0, *(source.size for source in sources)], dtype=np.int32)


def _places(values: Array, constants: Array) -> Array:
    return np.asarray(~np.searchsorted(constants, np.asarray(values, np.float32)).astype(np.int32))


def _reindexed(tensor: Tensor, starts: dict[Source, int], constants: Array) -> Array:
    """The tensor's index among other sources and constants, which include all that it uses."""
    if source := tensor.only_source:
        return np.asarray(tensor.index + np.int32(starts[source]))
    old = _starts(tensor.sources)
    shifts = np.array([starts.get(source, 0) for source in tensor.sources], np.int32) - old[:-1]
    index = np.asarray(tensor.index + shifts[np.searchsorted(old, tensor.index, "right") - 1])
    fixed = tensor.index < 0
    index[fixed] = _places(tensor.constants[~tensor.index[fixed]], constants)
    return index


def _pruned(tensor: Tensor) -> Value:
    """Without the sources and constants that no value comes from."""
    checked_shape(tensor.shape)
    if tensor.only_source and tensor.size:
        return tensor
    fixed = tensor.index < 0
    if fixed.all():
        return np.asarray(tensor.constants[~tensor.index])
    owners = np.searchsorted(_starts(tensor.sources), tensor.index[~fixed], "right") - 1
    sources = tuple(tensor.sources[number] for number in np.flatnonzero(np.bincount(owners)))
    constants = np.unique(tensor.constants[~tensor.index[fixed]])
    if sources == tensor.sources and len(constants) == len(tensor.constants):
        return tensor
    starts = dict(zip(sources, _starts(sources), strict=False))
    return Tensor(sources, _reindexed(tensor, starts, constants), constants)
