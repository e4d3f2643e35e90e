"""Data movement, on constants and tensors alike."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from crumbc.compiler.importers.build.values import Value, move
from crumbc.compiler.importers.limits import checked_shape
from crumbc.compiler.numerics.arrays import Array

PadMode = Literal["constant", "reflect", "symmetric", "edge", "wrap"]


def select(x: Value, key: Any) -> Value:
    """x[key], for any key that numpy takes."""
    return move(lambda a: a[key], x)


def move_axis(x: Value, source: int, destination: int) -> Value:
    return move(lambda a: np.moveaxis(a, source, destination), x)


def inverse(order: Sequence[int]) -> list[int]:
    """The transposition that undoes `order`."""
    return [int(axis) for axis in np.argsort(order)]


def squeeze(x: Value, axes: Sequence[int] | None = None) -> Value:
    return move(lambda a: np.squeeze(a, None if axes is None else tuple(axes)), x)


def expand(x: Value, *axes: int) -> Value:
    return move(lambda a: np.expand_dims(a, axes), x)


def broadcast(x: Value, shape: Iterable[int]) -> Value:
    return move(lambda a: np.broadcast_to(a, checked_shape(shape)), x)


def flip(x: Value, axes: Sequence[int]) -> Value:
    return move(lambda a: np.flip(a, tuple(axes)), x)


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    checked_shape([sum(part.size for part in parts)])
    return move(lambda *arrays: np.concatenate(arrays, axis), *parts)


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concatenate([expand(part, axis) for part in parts], axis)


def take(x: Value, indices: Array | int, axis: int) -> Value:
    checked_shape([np.size(indices), x.size // max(x.shape[axis], 1)])
    return move(lambda a: np.take(a, indices, axis), x)


def unstack(x: Value, axis: int) -> list[Value]:
    along = move_axis(x, axis, 0)
    return [select(along, step) for step in range(x.shape[axis])]


def split(x: Value, sizes: Sequence[int] | int, axis: int) -> list[Value]:
    """Into parts of these sizes, of which one may be -1, or into so many equal parts."""
    axis, length = normalize_axis_index(axis, x.ndim), x.shape[axis]
    if isinstance(sizes, int):
        sizes = [length // sizes] * checked_shape([sizes])[0]
    sizes = [length - sum(sizes) - 1 if size < 0 else size for size in sizes]
    if sum(sizes) != length:
        raise ValueError(f"{length} values do not split into {sizes}")
    before, ends = (slice(None),) * axis, np.cumsum(sizes)
    return [select(x, (*before, slice(end - size, end))) for size, end in zip(sizes, ends, strict=True)]


def box(x: Value, begin: Sequence[int], size: Sequence[int]) -> Value:
    """TensorFlow's slice, in which a size of -1 reaches to the end."""
    return select(x, tuple(slice(b, None if s < 0 else b + s) for b, s in zip(begin, size, strict=True)))


def tile(x: Value, repeats: Sequence[int]) -> Value:
    checked_shape([x.size, *repeats])
    return move(lambda a: np.tile(a, repeats), x)


def repeat(x: Value, times: int, axis: int) -> Value:
    checked_shape([x.size, times])
    return move(lambda a: np.repeat(a, times, axis), x)


def pad(
    x: Value, sides: Sequence[Sequence[int]], mode: PadMode = "constant", fill: Value | None = None
) -> Value:
    """`sides` has (before, after) for every axis. Negative amounts crop."""
    sizes = checked_shape(size + low + high for size, (low, high) in zip(x.shape, sides, strict=True))
    if not np.any(sides):
        return x
    x = select(
        x,
        tuple(
            slice(max(-low, 0), max(size + min(high, 0), 0))
            for size, (low, high) in zip(x.shape, sides, strict=True)
        ),
    )
    widths = np.maximum(sides, 0).tolist()
    checked_shape(size + sum(pair) for size, pair in zip(x.shape, widths, strict=True))
    if mode != "constant":
        return move(lambda a: np.pad(a, widths, mode), x)
    fill = np.zeros((), np.int8) if fill is None else fill.reshape(())
    padded = move(lambda a, value: np.pad(a, widths, constant_values=value), x, fill)
    # A crop may reach beyond x, into the other side's padding.
    return select(padded, tuple(map(slice, sizes)))


def gather_nd(x: Value, indices: Array, batch_axes: int = 0) -> Value:
    checked_shape([*indices.shape[:-1], *x.shape[batch_axes + indices.shape[-1] :]])
    batches = np.indices(indices.shape[:-1], sparse=True)[:batch_axes]
    return select(x, (*batches, *np.moveaxis(indices, -1, 0)))


def scatter(x: Value, key: Any, updates: Value) -> Value:
    """A copy of x with `x[key] = updates`."""

    def assign(array: Array, values: Array) -> Array:
        result = array.copy()
        result[key] = values
        return result

    return move(assign, x, updates)


def depth_to_space(x: Value, block: int) -> Value:
    """On [batch][row][column][channel], with the channels of one output pixel side by side."""
    batch, rows, columns, _ = x.shape
    blocks = x.reshape((batch, rows, columns, block, block, -1)).transpose((0, 1, 3, 2, 4, 5))
    return blocks.reshape((batch, rows * block, columns * block, -1))


def space_to_depth(x: Value, block: int) -> Value:
    batch, rows, columns, _ = x.shape
    blocks = x.reshape((batch, rows // block, block, columns // block, block, -1))
    return blocks.transpose((0, 1, 3, 2, 4, 5)).reshape((batch, rows // block, columns // block, -1))


def space_to_batch(x: Value, block: Sequence[int], sides: Sequence[Sequence[int]]) -> Value:
    axes, rest = len(block), x.shape[len(block) + 1 :]
    x = pad(x, [(0, 0), *sides, *[(0, 0)] * len(rest)])
    sizes = [size // step for size, step in zip(x.shape[1:], block, strict=False)]
    x = x.reshape((x.shape[0], *(n for pair in zip(sizes, block, strict=True) for n in pair), -1))
    order = (*range(2, 2 * axes + 1, 2), 0, *range(1, 2 * axes + 2, 2))
    return x.transpose(order).reshape((-1, *sizes, *rest))


def batch_to_space(x: Value, block: Sequence[int], crops: Sequence[Sequence[int]]) -> Value:
    axes, sizes, rest = len(block), x.shape[1 : len(block) + 1], x.shape[len(block) + 1 :]
    x = x.reshape((*block, -1, *sizes, prod(rest)))
    order = (axes, *(n for axis in range(axes) for n in (axes + 1 + axis, axis)), 2 * axes + 1)
    x = x.transpose(order).reshape((-1, *(n * step for n, step in zip(sizes, block, strict=True)), *rest))
    return pad(x, [(0, 0), *((-low, -high) for low, high in crops), *[(0, 0)] * len(rest)])


def axis_list(x: Value, axes: int | Sequence[int] | None) -> list[int]:
    """Sorted and counted from the front. None stands for all."""
    if axes is None:
        return list(range(x.ndim))
    return sorted(set(normalize_axis_tuple(axes, x.ndim, allow_duplicate=True)))


def strided_slice(
    x: Value, begin: Sequence[int], end: Sequence[int], strides: Sequence[int], masks: Sequence[int]
) -> Value:
    """TensorFlow's. The masks are those of begin, end, ellipsis, new axis and shrink, in that order."""
    key: list[Any] = []
    for position, (first, last, step) in enumerate(zip(begin, end, strides, strict=True)):
        from_start, to_end, is_ellipsis, is_new, shrinks = (mask >> position & 1 for mask in masks)
        if is_ellipsis or is_new:
            key.append(... if is_ellipsis else None)
        elif shrinks:
            key.append(0 if from_start else first)
        else:
            key.append(slice(None if from_start else first, None if to_end else last, step))
    return select(x, tuple(key))


def zeros_like(x: Value) -> Array:
    return np.zeros(x.shape, x.dtype if isinstance(x, np.ndarray) else np.float32)


def arange(start: Array, stop: Array, step: Array) -> Array:
    checked_shape([max(int((stop.item() - start.item()) / step.item()), 0)])
    return np.arange(start.item(), stop.item(), step.item(), dtype=start.dtype)
