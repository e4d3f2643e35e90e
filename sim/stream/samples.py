"""Reads a sensor's samples, as windows or as one long recording."""

import os
from typing import TypeAlias

import numpy as np

from crumbc.compiler.data.load import read_samples
from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.sim.stream.spec import StreamSpec

SampleSource: TypeAlias = str | os.PathLike[str] | Array


def load_windows(source: SampleSource, spec: StreamSpec) -> Array:
    """Real values as [window][sample][channel], in float64, which holds every 32-bit count."""
    values, name = read_samples(source)
    shape = tuple(size for size in values.shape[1:] if size != 1)
    window, channels = spec.window, spec.channels
    if shape not in ((window, channels), (window * channels,), (channels,) if channels > 1 else ()):
        raise InputError(
            f"{name} has shape {values.shape}. The stream takes a sample of {channels} channels in each row, "
            f"or a window of {window} such samples."
        )
    if left := values.size // channels % window:
        raise InputError(
            f"{name} ends {left} samples into a window of {window}, and only whole windows are sent. "
            "Trim the recording, or change the window."
        )
    return np.asarray(values, np.float64).reshape(-1, window, channels)
