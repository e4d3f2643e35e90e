"""Chooses a scale and an offset for each channel, so that all of a tensor's channels fill its range."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.graph.channels import compact
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.encoding import UNBOUNDED, ChannelScales
from crumbc.compiler.ops import Conv
from crumbc.compiler.quantize.precision.ranges import Bounds
from crumbc.compiler.quantize.precision.ties import PINNED, Channels, connected

_LEAST_FILL = 1 / 16


def equalize(
    graph: FloatGraph, channels: Channels, bounds: Mapping[str, Bounds], some: Tensors, unevenness: float
) -> list[dict[str, ChannelScales]]:
    """The scales of groups of tensors. A group can be equalized or left, whatever becomes of the others.

    `some` has each tensor's values on a few samples. Stretching a channel shrinks the weights that read it,
    so a channel fills only its importance to the power `unevenness` of the range.
    """
    bounds = {name: _with_spans(graph, name, it) for name, it in bounds.items()}
    entries = _Entries.of(graph, channels, bounds, some)
    count, channel, tensor = len(channels.can_shift), entries.channel, entries.tensor
    is_free = np.arange(count) != PINNED
    # Saturation applies a clamp such as ReLU6's, so a channel that reaches it must keep its size.
    is_free[channel[(entries.high >= entries.ceiling) | (entries.low <= entries.floor)]] = False
    free = is_free[channel]
    group = connected(count + len(graph.shapes), channel[free], count + tensor[free])

    offset = _offsets(entries, channels.can_shift & is_free, group)
    low, high = entries.low - offset[channel], entries.high - offset[channel]
    sizes = _spans_needed(tensor, low, high)
    # Free channels start as large as the group's largest fixed one, and then grow into what room is left.
    fixed = _greatest(group[count + tensor[~free]], sizes[~free], len(group))[group[:count]]
    size = _greatest(channel, sizes, count)
    gain = np.where(is_free & (size > 0), np.where(fixed > 0, fixed, 1) / np.maximum(size, 1e-300), 1)
    fill = np.zeros(len(channel))
    for side, clamp in ((-low, -entries.floor), (high, entries.ceiling)):
        side = np.maximum(side, 0) * gain[channel]
        is_clamped = _greatest(tensor, side * ~free >= clamp, len(graph.shapes))[tensor] > 0
        end = np.where(is_clamped, clamp, _greatest(tensor, side, len(graph.shapes))[tensor])
        fill = np.maximum(fill, side / np.maximum(end, 1e-300))
    fill = _greatest(channel, fill, count)
    wanted = np.maximum(_importance(graph, channels, bounds) ** unevenness, _LEAST_FILL)
    growth = wanted / np.where(fill > 0, fill, 1)
    scale = np.clip(1 / np.where(is_free, gain * growth, 1), 1e-30, 1e30).astype(np.float32)

    groups: dict[int, dict[str, ChannelScales]] = {}
    for index, name in enumerate(graph.shapes):
        if is_free[labels := channels.labels[name]].any():
            pair = compact(np.stack([scale[labels], offset[labels].astype(np.float32)]))
            groups.setdefault(group[count + index], {})[name] = ChannelScales(pair[0], pair[-1])
    return list(groups.values())


@dataclass(frozen=True, eq=False)
class _Entries:
    """A row for each channel of each tensor."""

    tensor: Array
    channel: Array
    low: Array
    high: Array
    mean: Array
    floor: Array  # the ends of the writer's clamp, unless they are zero
    ceiling: Array

    @staticmethod
    def of(graph: FloatGraph, channels: Channels, bounds: Mapping[str, Bounds], some: Tensors) -> "_Entries":
        columns = []
        for index, (name, labels) in enumerate(channels.labels.items()):
            present, first = np.unique(labels, return_index=True)
            mean = some[name].mean(
                (0, *(1 + np.flatnonzero(np.equal(labels.shape, 1)))), np.float64, keepdims=True
            )[0]
            values = (np.broadcast_to(it, labels.shape).ravel()[first] for it in (*bounds[name], mean))
            clamp = getattr(graph.writers[name].op, "clamp", None) if name in graph.writers else None
            ends = (end or unbounded for end, unbounded in zip(clamp or UNBOUNDED, UNBOUNDED, strict=True))
            columns.append(np.broadcast_arrays(index, present, *values, *ends))
        return _Entries(*map(np.concatenate, zip(*columns, strict=True)))


def _mixers(graph: FloatGraph, name: str) -> list[Array]:
    """The squared weights, as [row][channel], of each layer that mixes this tensor's channels."""
    convs = (it.op for it in graph.readers[name] if isinstance(it.op, Conv) and it.inputs[0] == name)
    return [np.square(op.weights, dtype=np.float64).sum((1, 2)) for op in convs if op.groups == 1]


def _with_spans(graph: FloatGraph, name: str, bounds: Bounds) -> Bounds:
    """A channel that never varied gets the most room that leaves its weights no larger than the others'."""
    low, high = np.broadcast_arrays(*bounds)
    is_constant, room = high - low <= 1e-5 * np.abs(low), np.abs(low) / 1000
    if (mixers := _mixers(graph, name)) and low.size > 1:
        columns = np.sqrt(np.concatenate(mixers).sum(0)).reshape(low.shape)
        spans = room if is_constant.all() else high - low
        widest = max(high.max() - low.min(), spans.max())
        room = np.minimum((columns * spans).max() / np.maximum(columns, 1e-300), widest)
    return Bounds(low - is_constant * (low != 0) * room / 2, high + is_constant * room / 2)


def _greatest(keys: Array, values: Array, count: int, start: float = 0) -> Array:
    found = np.full(count, start, np.float64)
    np.maximum.at(found, keys, values)
    return found


def _spans_needed(tensor: Array, low: Array, high: Array) -> Array:
    """For each entry, with zero at the place in its tensor's range that suits its channels best."""
    below = np.linspace(0, 1, 33).clip(1e-9, 1 - 1e-9)[:, None]
    spans = np.maximum(-low / below, high / (1 - below))
    waste = np.square(spans / np.maximum(high - low, 0.02 * spans.min(0) + 1e-300))
    best = np.argmin([np.bincount(tensor, row) for row in waste], 0)
    return np.asarray(spans[best[tensor], np.arange(len(tensor))])


def _offsets(entries: _Entries, can_shift: Array, group: Array) -> Array:
    """Puts zero at one place in all of a group's ranges, where the values usually lie."""
    count, channel = len(can_shift), entries.channel
    low, high = (
        -_greatest(channel, -entries.low, count, -np.inf),
        _greatest(channel, entries.high, count, -np.inf),
    )
    low, span = np.where(can_shift, low, 0), np.where(can_shift, high - low, 0)
    places = np.clip(entries.mean - low[channel], 0, span[channel]) / np.maximum(span[channel], 1e-300)
    totals, counts = (np.bincount(group[channel], it * can_shift[channel], len(group)) for it in (places, 1))
    return np.asarray(low + span * (totals / np.maximum(counts, 1))[group[:count]])


def _importance(graph: FloatGraph, channels: Channels, bounds: Mapping[str, Bounds]) -> Array:
    """How far each channel moves the layers that mix it with others, as a share of the one that does most."""
    importance = np.full(len(channels.can_shift), -1.0)
    for name, labels in channels.labels.items():
        for squares in _mixers(graph, name):
            power = squares * np.square(np.subtract(*bounds[name])).ravel()
            shares = (power / np.maximum(power.sum(1, keepdims=True), 1e-300)).mean(0)
            present, places = np.unique(np.broadcast_to(labels.ravel(), len(shares)), return_inverse=True)
            shares = np.bincount(places, shares) / np.bincount(places)
            np.maximum.at(importance, present, np.sqrt(shares / max(shares.max(), 1e-300)))
    return np.where(importance < 0, 1, importance)
