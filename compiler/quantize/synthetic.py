"""Made-up inputs, for a model that comes with no data. White noise would leave most filters silent."""

from math import prod

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import Range
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.quantize.samples import spatial_axes

_FEWEST_FEATURES = 16  # that can be given a spectrum


def synthesize(shape: Shape, span: Range, count: int, rng: np.random.Generator) -> Array:
    """Samples within `span` at many contrasts: smooth and rough noise, and for images overlapping shapes."""
    (low, high), axes = span, spatial_axes(shape)
    is_image = len(axes) == 2
    # Pictures fill their range; signals and features gather around zero.
    rest = (low + high) / 2 if is_image or not low < 0 < high else 0.0
    samples = np.empty((count, *shape), np.float32)
    for index in range(count):
        pattern = _coloured_noise(shape, axes, rng)
        if is_image and index % 4:
            pattern = _shapes(shape, axes, rng) + rng.uniform(0, 0.4) * pattern
        contrast = np.exp(rng.uniform(*np.log((0.2, 0.8) if is_image else (0.03, 0.6))))
        samples[index] = rest + contrast * pattern * np.where(pattern < 0, rest - low, high - rest)
    return np.clip(samples, low, high)


def _coloured_noise(shape: Shape, axes: list[int], rng: np.random.Generator) -> Array:
    noise = rng.standard_normal(shape)
    if not axes and shape[-1:] < (_FEWEST_FEATURES,):
        return noise
    axes = axes or [len(shape) - 1]  # plain features, too, often rise and fall together
    along = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    if prod(along) * 4 >= prod(shape):  # a few channels, such as colours, move together
        noise = noise * rng.uniform(0.1, 1) + rng.standard_normal(along)
    grids = np.meshgrid(*(np.fft.fftfreq(size) for size in along), indexing="ij", sparse=True)
    frequency = np.maximum(np.sqrt(sum(grid**2 for grid in grids)), 1 / max(along))
    coloured = np.fft.ifftn(
        np.fft.fftn(noise, axes=axes) / frequency ** rng.uniform(0.3, 1.5), axes=axes
    ).real
    return np.asarray(coloured / coloured.std())


def _shapes(shape: Shape, axes: list[int], rng: np.random.Generator) -> Array:
    """Ellipses and rectangles of plain colours, the small ones on top."""
    places = np.indices(shape, sparse=True)
    y, x = (places[axis] / shape[axis] for axis in axes)
    colours = [1 if axis in axes else size for axis, size in enumerate(shape)]
    picture = np.zeros(shape) + rng.standard_normal()
    for radius in np.sort(np.exp(rng.uniform(np.log(0.03), np.log(0.5), rng.integers(4, 30))))[::-1]:
        turn, dy, dx = rng.uniform(0, np.pi), y - rng.random(), x - rng.random()
        u = (dy * np.cos(turn) + dx * np.sin(turn)) / radius
        v = (dx * np.cos(turn) - dy * np.sin(turn)) / radius * rng.uniform(1, 4)
        inside = u**2 + v**2 < 1 if rng.random() < 0.5 else np.maximum(abs(u), abs(v)) < 1
        picture = np.where(inside, rng.standard_normal() + 0.4 * rng.standard_normal(colours), picture)
    return picture
