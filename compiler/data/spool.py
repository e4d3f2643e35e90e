"""Arrays that stay in memory while they are small, and move to a temporary file as they grow."""

import weakref
from math import prod
from tempfile import SpooledTemporaryFile
from threading import Lock

import numpy as np
from numpy.typing import DTypeLike

from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series
from crumbc.compiler.numerics.window import Shape

MOST_BYTES = 4 << 30
MOST_WHOLE_VALUES = 100_000_000
_IN_MEMORY_BYTES = 8 << 20


class Spool:
    """A `Series` that is written once, from its start, and can then be read from several threads."""

    def __init__(self, sample: Shape, dtype: DTypeLike) -> None:
        self.dtype, self._sample, self._bytes = np.dtype(dtype), sample, 0
        self._sample_bytes = prod(sample) * self.dtype.itemsize
        self._file, self._lock = SpooledTemporaryFile(_IN_MEMORY_BYTES), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, data: bytes) -> None:
        self._bytes += self._file.write(data)

    @property
    def shape(self) -> Shape:
        return (len(self), *self._sample)

    def __len__(self) -> int:
        return self._bytes // max(self._sample_bytes, 1)

    def __getitem__(self, which: Array | slice, /) -> Array:
        places = range(len(self))[which] if isinstance(which, slice) else which
        samples = np.empty((len(places), *self._sample), self.dtype)
        is_one_run = isinstance(places, range) and places.step == 1 and len(places) > 0
        runs = samples.reshape(1 if is_one_run else len(places), -1).view(np.uint8) if samples.size else ()
        with self._lock:
            for run, first in zip(runs, places, strict=False):
                self._file.seek(int(first) * self._sample_bytes)
                self._file.readinto(run.data)
        return samples


def check_bytes(count: int, source: str) -> None:
    if count > MOST_BYTES:
        raise InputError(
            f"{source} holds {count:,} bytes once unpacked, and the limit is {MOST_BYTES >> 30} GB. "
            "Use fewer samples: a thousand are enough to calibrate."
        )


def check_whole(values: int, source: str) -> None:
    if values > MOST_WHOLE_VALUES:
        raise InputError(
            f"{source} holds {values:,} values that are needed all at once, and the limit is "
            f"{MOST_WHOLE_VALUES:,}. Use fewer samples."
        )


def whole(series: Series, source: str) -> Array:
    """For the few jobs that cannot work in batches."""
    check_whole(prod(series.shape), source)
    return series[:]
