"""Fills in what a stream's spec leaves to sample data: the range, the scale and a fitted quantizer."""

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.quantizers import check_request, make_design
from crumbc.compiler.quantizers.distributions import Sample
from crumbc.compiler.quantizers.registry import quantizer_of
from crumbc.sim.stream.spec import LINEAR, StreamSpec


def fit_stream(spec: StreamSpec, windows: Array) -> StreamSpec:
    """`windows` are real values, [window][sample][channel]. The result needs no data."""
    samples = windows.reshape(-1, spec.channels).astype(np.float64)
    if spec.scale is None:  # fractions are taken to come from a 16-bit sensor
        largest = np.abs(samples if spec.range is None else spec.ends).max()
        scale = 2 ** np.ceil(np.log2(largest / 32767)) if (samples % 1).any() else 1
        spec = spec.changed(scale=float(scale))
    if spec.range is None:
        low, high = samples.min(0), samples.max(0)
        spec = spec.changed(range=np.stack([low, np.maximum(high, low + spec.scale)], 1).tolist())
    if spec.quantizer == LINEAR or not quantizer_of(spec.quantizer_settings).is_fitted:
        return spec
    check_request(spec.quantizer_settings, spec.bits)
    low, high = spec.ends.T
    places = np.clip(2 * (samples - low) / (high - low) - 1, -1, 1)
    centre, spread = places.mean(), places.std() or 1
    design = make_design(spec.quantizer_settings, spec.bits, Sample((places - centre) / spread))
    levels = np.unique(np.clip(design.levels * spread + centre, -1, 1).round(5))
    return spec.changed(quantizer="codebook", codebook=levels.tolist())
