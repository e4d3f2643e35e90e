"""Fills in what a stream's spec leaves to sample data: the range, the scale and a fitted quantizer."""

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.quantizers import check_request, make_design
from crumbc.compiler.quantizers.distributions import Sample
from crumbc.compiler.quantizers.registry import quantizer_of
from crumbc.sim.stream.spec import LINEAR, StreamSpec

_FEWEST_SHARED_COUNTS = 2**13  # over a channel's range


def fit_stream(spec: StreamSpec, windows: Array) -> StreamSpec:
    """`windows` are real values, [window][sample][channel]. The result needs no data."""
    samples = windows.reshape(-1, spec.channels).astype(np.float64)
    if spec.scale is None:
        scales = _scales(samples, spec).tolist()
        spec = spec.changed(scale=scales if len(set(scales)) > 1 else scales[0])
    if spec.range is None:
        low, high = samples.min(0), samples.max(0)
        spec = spec.changed(range=np.stack([low, np.maximum(high, low + np.array(spec.scale))], 1).tolist())
    if spec.quantizer == LINEAR or not quantizer_of(spec.quantizer_settings).is_fitted:
        return spec
    check_request(spec.quantizer_settings, spec.bits)
    low, high = spec.ends.T
    places = np.clip(2 * (samples - low) / (high - low) - 1, -1, 1)
    centre, spread = places.mean(), places.std() or 1
    design = make_design(spec.quantizer_settings, spec.bits, Sample((places - centre) / spread))
    levels = np.unique(np.clip(design.levels * spread + centre, -1, 1).round(5))
    return spec.changed(quantizer="codebook", codebook=levels.tolist())


def _scales(samples: Array, spec: StreamSpec) -> Array:
    """Fractions are taken to come from a 16-bit sensor, whose scale the channels share if it serves them."""
    is_whole = ~(samples % 1).any(0)
    if is_whole.all():
        return np.ones(spec.channels)
    low, high = (samples.min(0), samples.max(0)) if spec.range is None else spec.ends.T
    largest = np.maximum(-low, high)
    span = np.where(high > low, high - low, largest)
    shared = _power_above(largest.max() / 32767)
    # Counts have 32 bits, so a channel far from zero, as air pressure is, can spend all 16 on its range.
    own = _power_above(np.where(span > 0, np.maximum(span / 65534, largest / 2**30), 1))
    is_served = span >= _FEWEST_SHARED_COUNTS * shared
    return np.where(is_whole, np.minimum(shared, 1), np.where(is_served, shared, np.minimum(own, shared)))


def _power_above(x: Array) -> Array:
    return np.asarray(2 ** np.ceil(np.log2(x)))
