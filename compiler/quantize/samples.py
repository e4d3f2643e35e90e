"""The inputs that a model is calibrated on: a user's, split and varied, or made up when there are none."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series, count_of
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.quantize.outliers import Usual

_SHORTEST_AXIS = 16  # shorter axes are features, along which a shift makes nonsense
_SPLICED_SHARE, _BLENDED_SHARE = 0.2, 0.8
_MOST_SHIFT, _MOST_STRANGENESS, _TRIED_SAMPLES = 1 / 8, 2, 32

Axes = Mapping[str, list[int]]  # by input


@dataclass(frozen=True, eq=False)
class Supply:
    """All the samples that were given, left where they are until some are taken. See `Samples`."""

    clean: Mapping[str, Series]
    degraded: Mapping[str, Series] | None = None
    labels: Array | None = None

    def __len__(self) -> int:
        return count_of(self.clean)

    def take(self, which: Array | slice) -> "Samples":
        clean = {name: x[which] for name, x in self.clean.items()}
        degraded = None if self.degraded is None else {name: x[which] for name, x in self.degraded.items()}
        return Samples(clean, degraded, None if self.labels is None else self.labels[which])

    def mapped(self, change: Callable[[str, Series], Series]) -> "Supply":
        """With the same change made to the clean and the degraded series."""
        clean = {name: change(name, x) for name, x in self.clean.items()}
        degraded = self.degraded and {name: change(name, x) for name, x in self.degraded.items()}
        return Supply(clean, degraded, self.labels)


@dataclass(frozen=True, eq=False)
class Samples(Supply):
    clean: Tensors
    """What the float model is given; its outputs on these are the aim."""
    degraded: Tensors | None = None
    """What the device is given instead, if that differs."""

    @property
    def seen(self) -> Tensors:
        return self.clean if self.degraded is None else self.degraded

    def changed(self, change: Callable[[str, Array], Array]) -> "Samples":
        """With the same change made to the clean and the degraded arrays."""
        clean = {name: change(name, x) for name, x in self.clean.items()}
        degraded = self.degraded and {name: change(name, x) for name, x in self.degraded.items()}
        return Samples(clean, degraded, self.labels)


def spatial_axes(shape: Shape) -> list[int]:
    """The axes of an input that look like space or time. The channels may come first or last."""
    if len(shape) < 3:
        return []
    channels = 1 if len(shape) > 2 and shape[1] <= 4 < _SHORTEST_AXIS <= min(shape[2:]) else len(shape) - 1
    return [axis for axis, size in enumerate(shape) if axis != channels and size >= _SHORTEST_AXIS]


def are_pictures(shapes: Iterable[Shape]) -> bool:
    return all(len(spatial_axes(shape)) == 2 for shape in shapes)


def shiftable_axes(samples: Samples) -> Axes:
    """The spatial axes along which shifted samples still look like the data. Features in a row do not."""
    found = {}
    for name, x in samples.take(slice(_TRIED_SAMPLES)).clean.items():
        usual = Usual.of(x)
        limit = _MOST_STRANGENESS * max(float(np.median(usual.strangeness(x))), 1)
        tried = {axis: _shifted(x, axis + 1, _MOST_SHIFT) for axis in spatial_axes(x.shape[1:])}
        found[name] = [axis for axis, it in tried.items() if np.median(usual.strangeness(it)) <= limit]
    return found


def _shifted(x: Array, axis: int, share: float) -> Array:
    """The edge is reflected."""
    last = x.shape[axis] - 1
    places: Array = last - abs(last - abs(np.arange(last + 1) + round(share * (last + 1))))
    return x.take(places, axis)


def augment(samples: Samples, count: int, axes: Axes, rng: np.random.Generator) -> Samples:
    """`count` samples: the given ones, then copies that are shifted and, for colour photos, mirrored."""
    if count <= len(samples) or not any(axes.values()):
        return samples
    return vary(samples.take(np.arange(count) % len(samples)), axes, rng, first=len(samples))


def vary(samples: Samples, axes: Axes, rng: np.random.Generator, first: int = 0) -> Samples:
    """Shifts each sample from `first` on by up to an eighth of its size, and mirrors half of the photos."""
    shifts, mirrored = (
        rng.uniform(-_MOST_SHIFT, _MOST_SHIFT, (len(samples), 2)),
        rng.random(len(samples)) < 0.5,
    )
    shifts[:first], mirrored[:first] = 0, False

    def move(name: str, x: Array) -> Array:
        its = axes[name]
        is_photo = len(its) == 2 and x[0].size == 3 * x.shape[its[0] + 1] * x.shape[its[1] + 1]
        moved = np.empty_like(x)
        for index, sample in enumerate(x):
            for axis, shift in zip(its, shifts[index], strict=False):
                sample = _shifted(sample, axis, shift)
            moved[index] = np.flip(sample, its[1]) if is_photo and mirrored[index] else sample
        return moved

    return samples.changed(move)


def training_batches(
    supply: Supply, usable: Array, size: int, axes: Axes, rng: np.random.Generator
) -> Iterator[Samples]:
    """Endless. Shifts, splices and blends stretch a small set; a mix of two samples has the label -1."""
    is_spatial = any(axes.values())
    while True:
        batch = supply.take(usable[rng.integers(len(usable), size=size)])
        spliced = (rng.random(size) < _SPLICED_SHARE) & is_spatial
        weights = rng.uniform(0, 0.5, size) * (rng.random(size) < _BLENDED_SHARE)
        if is_spatial:
            batch = _splice(vary(batch, axes, rng, first=size // 4), spliced, axes, rng)
        labels = np.where(spliced | (weights > 0), -1, -1 if batch.labels is None else batch.labels)
        yield replace(_blend(batch, weights.astype(np.float32)), labels=labels)


def _splice(samples: Samples, chosen: Array, axes: Axes, rng: np.random.Generator) -> Samples:
    """Gives each chosen sample a box cut from another one."""
    sizes = rng.uniform(0.3, 0.8, (len(samples), 2))
    starts = rng.random((len(samples), 2)) * (1 - sizes)

    def paste(name: str, x: Array) -> Array:
        pasted = x.copy()
        for index in np.flatnonzero(chosen) if axes[name] else ():
            box = [slice(None)] * (x.ndim - 1)
            for axis, start, size in zip(axes[name], starts[index], sizes[index], strict=False):
                box[axis] = slice(int(start * x.shape[axis + 1]), int((start + size) * x.shape[axis + 1]))
            pasted[index][tuple(box)] = x[index - 2][tuple(box)]
        return pasted

    return samples.changed(paste)


def _blend(samples: Samples, weights: Array) -> Samples:
    """Moves each sample toward its neighbour by its weight."""
    return samples.changed(lambda name, x: x + ((np.roll(x, 1, 0) - x).T * weights).T)
