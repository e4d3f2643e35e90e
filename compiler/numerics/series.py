"""Samples that may be too many for memory, and so are read a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Protocol

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import Range
from crumbc.compiler.numerics.window import Shape

_BATCH_VALUES = 1 << 20


class Series(Protocol):
    """An array whose first axis counts samples, or anything that gives parts of one on demand."""

    @property
    def shape(self) -> Shape: ...

    def __len__(self) -> int: ...

    def __getitem__(self, which: Array | slice, /) -> Array: ...


@dataclass(frozen=True, eq=False)
class Mapped:
    """`source` with a function applied to each batch as it is read."""

    source: Series
    function: Callable[[Array], Array]

    @property
    def shape(self) -> Shape:
        return (len(self), *self[:1].shape[1:])

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, which: Array | slice, /) -> Array:
        return self.function(self.source[which])


@dataclass(frozen=True, eq=False)
class Selected:
    """The samples of `source` at these places."""

    source: Series
    places: Array

    @property
    def shape(self) -> Shape:
        return (len(self), *self.source.shape[1:])

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, which: Array | slice, /) -> Array:
        return self.source[self.places[which]]


def count_of(inputs: Mapping[str, Series]) -> int:
    return len(next(iter(inputs.values())))


def slices(stop: int, size: int, start: int = 0) -> list[slice]:
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def batch_slices(series: Series) -> list[slice]:
    """Cuts it into batches of a few megabytes."""
    return slices(len(series), max(1, _BATCH_VALUES // prod(series.shape[1:])))


def batches(series: Series) -> Iterator[Array]:
    return (series[part] for part in batch_slices(series))


def extremes(series: Series) -> Range:
    lows, highs = zip(*((batch.min(), batch.max()) for batch in batches(series)), strict=True)
    return float(min(lows)), float(max(highs))
