"""Reads a sensor's samples, as windows or as one long recording."""

import os
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from crumbc.compiler.data.load import read_samples
from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.sim.stream.spec import StreamSpec

SampleSource: TypeAlias = str | os.PathLike[str] | Array

_RISING = 0.95  # of a clock's steps: it may wrap, or be set


@dataclass(frozen=True)
class LeftOut:
    columns: tuple[str, ...] = ()
    """Timestamps and counters, by their heading or their place."""
    samples: int = 0
    """After the last whole window."""

    def describe(self) -> str:
        parts = [f"the time, in column {' and '.join(self.columns)}"] if self.columns else []
        if self.samples:
            parts.append(f"the last {self.samples:,} of the samples, which do not fill a window")
        return "; ".join(parts)


def load_windows(source: SampleSource, spec: StreamSpec) -> tuple[Array, LeftOut]:
    """Real values as [window][sample][channel], in float64, which holds every 32-bit count."""
    window, channels = spec.window, spec.channels
    given, name, clocks = read_samples(source, (channels, window * channels))
    values = np.asarray(given, np.float64)
    if not _fits(values, spec) and values.ndim > 1 and _fits(values[..., 1:], spec):
        rows = values.reshape(-1, values.shape[-1])
        if ends := [end for end in (0, rows.shape[1] - 1) if _is_clock(rows[:, end])]:
            values, clocks = np.delete(values, ends[0], -1), (*clocks, str(ends[0] + 1))
    if not _fits(values, spec):
        raise InputError(
            f"{name} has shape {given.shape}. The stream takes a sample of {channels} channels in each row, "
            f"or a window of {window} such samples. Head a column of timestamps 'time'; remove any others."
        )
    samples = values.reshape(-1, channels)
    count, left = divmod(len(samples), window)
    if not count:
        raise InputError(
            f"{name} ends {left} samples into a window of {window}, so nothing would be sent. "
            "Give a longer recording, or shorten the window."
        )
    return samples[: count * window].reshape(count, window, channels), LeftOut(clocks, left)


def _fits(values: Array, spec: StreamSpec) -> bool:
    shape, channels = tuple(size for size in values.shape[1:] if size != 1), spec.channels
    return shape in ((spec.window, channels), (spec.window * channels,), (channels,) if channels > 1 else ())


def _is_clock(values: Array) -> bool:
    return len(values) > 2 and bool(np.mean(np.diff(values) > 0) >= _RISING)
