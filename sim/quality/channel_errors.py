"""An output's error, channel by channel, each against its own spread. Arrays are [sample, flat value]."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from crumbc.compiler.graph.channels import channel_means
from crumbc.compiler.numerics.arrays import NUMPY, Array
from crumbc.compiler.numerics.encoding import UNBOUNDED
from crumbc.compiler.numerics.series import batch_slices
from crumbc.compiler.ops import Map, Op
from crumbc.sim.quality.heads import Head
from crumbc.sim.quality.metrics import Z_ONE_SIDED

_FEWEST_VALUES = 16  # fewer say too little of a channel's spread
_CONSTANT = 1e-5  # a spread of this share of the mean is little more than float32's own rounding
_NEGLIGIBLE = 1e-6  # of the other channels' spread
_STUCK = 0.95  # the share of its values that a dead channel has at an end of its activation function
_QUIET = 0.1  # of the usual spread
_RARE = 0.05  # the mean probability of a rare event
_PROBABILITY_SPREAD = 0.2  # stands in for a rare event's, whose logit is judged as well


@dataclass(frozen=True, eq=False)
class Errors:
    """For each channel, the RMS error over the spread, and 95% confidence bounds on that."""

    value: Array
    low: Array
    high: Array

    def only(self, chosen: Array) -> "Errors":
        return Errors(self.value * chosen, self.low * chosen, self.high * chosen)

    def or_worse(self, other: "Errors") -> "Errors":
        return Errors(*map(np.maximum, astuple(self), astuple(other)))


@dataclass(frozen=True, eq=False)
class Channels:
    """The float model's values of one tensor, which tell how large an error is."""

    reference: Array
    numbers: Array
    """The channel of each flat value."""

    def means(self, of: Callable[[slice], Array]) -> Array:
        parts = batch_slices(self.reference)
        total = sum((part.stop - part.start) * channel_means(of(part), self.numbers) for part in parts)
        return np.asarray(total / len(self.reference))

    @cached_property
    def mean(self) -> Array:
        return self.means(self.reference.__getitem__)

    @cached_property
    def deviation(self) -> Array:
        return np.sqrt(self.means(lambda part: np.square(self.reference[part] - self.mean[self.numbers])))

    def spread(self, is_stuck: Array | bool = False) -> Array:
        """The standard deviation. A channel that hardly moves is measured by its size or by the others."""
        spread, size = self.deviation, np.hypot(self.mean, self.deviation)
        is_flat = (spread <= _CONSTANT * size) | is_stuck
        if not is_flat.all():
            is_flat |= spread <= _NEGLIGIBLE * np.median(spread[~is_flat])
        others = spread[~is_flat].min() if not is_flat.all() else size.max() or 1.0
        spread = np.where(is_flat, np.maximum(size, others), spread)
        is_unsure = np.bincount(self.numbers) * len(self.reference) < _FEWEST_VALUES
        return np.where(is_unsure, np.maximum.reduce([spread, size, 0 * size + np.median(size)]), spread)

    def errors(self, found: Array, wanted: Array, spread: Array) -> Errors:
        """`wanted` is all or some of the reference."""
        order, sizes = np.argsort(self.numbers, kind="stable"), np.bincount(self.numbers)
        sums, count = np.zeros((2, len(sizes))), len(wanted)
        for part in batch_slices(wanted):
            squares = np.square((found[part].astype(np.float64) - wanted[part]) / spread[self.numbers])
            by_sample = np.add.reduceat(squares[:, order], np.cumsum(sizes) - sizes, 1) / sizes
            sums += by_sample.sum(0), np.square(by_sample).sum(0)
        mean, square = sums / count
        half = Z_ONE_SIDED * np.sqrt(np.maximum(square - mean**2, 0) / max(count - 1, 1))
        return Errors(np.sqrt(mean), np.sqrt(np.maximum(mean - half, 0)), np.sqrt(mean + half))


def rare_events(head: Head, channels: Channels) -> Array:
    """The channels that are probabilities close to 0 or to 1, which their logits describe better."""
    is_probability = np.zeros(len(channels.mean), bool)
    if head.logits is None and not head.is_state:
        for part in head.parts:
            is_probability[head.channels[part.places]] = part.is_probability
    return np.asarray(is_probability & (np.minimum(channels.mean, 1 - channels.mean) < _RARE))


def output_spread(head: Head, channels: Channels) -> Array:
    low, high = np.full((2, len(head.channels)), np.array(UNBOUNDED)[:, None])
    for part in head.parts:
        low[part.places], high[part.places] = _flat_ends(part.node.op)
    values = channels.reference
    at_low, at_high = (
        channels.means(lambda it: values[it] <= low),
        channels.means(lambda it: values[it] >= high),
    )
    is_rare = rare_events(head, channels)
    spread = channels.spread((np.maximum(at_low, at_high) >= _STUCK) | is_rare)
    # A bounded function gives its channels a common measure, by which the quietest need not be resolved.
    span = channel_means((high - low)[None], head.channels)
    if (bounded := np.isfinite(span) & (span > 0) & ~is_rare).any():
        usual = np.median(spread[bounded] / span[bounded])
        spread[bounded] = np.maximum(spread[bounded], _QUIET * usual * span[bounded])
    return np.where(is_rare, np.maximum(channels.deviation, _PROBABILITY_SPREAD), spread)


def _flat_ends(op: Op) -> tuple[float, float]:
    """The outputs at which a layer's activation function has stopped responding."""
    if clamp := getattr(op, "clamp", None):
        return clamp[0], clamp[1]
    if isinstance(op, Map):
        with np.errstate(all="ignore"):
            low, lower, high, higher = op.run(NUMPY, np.array([-1e3, -1e4, 1e3, 1e4]))
        if low == lower < high == higher and np.isfinite(high - low):
            return low + (high - low) / 100, high - (high - low) / 100
    return UNBOUNDED
