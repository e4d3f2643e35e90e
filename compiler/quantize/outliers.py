"""Finds the calibration samples that hold a glitch, such as a sensor's -999 for no reading."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series, batches

_FEWEST_SAMPLES, _MOST_VALUES = 20, 2_000_000  # that show what is usual
_MOST_SHARE = 0.02  # more than this are a part of the data
_MOST_NAMED = 20
_GAP = 8  # keeping a lesser outlier costs three bits of range at most


@dataclass(frozen=True, eq=False)
class Usual:
    """Where each value of an input usually lies."""

    median: Array
    per_span: Array

    @staticmethod
    def of(series: Series) -> "Usual":
        some = min(len(series), max(_MOST_VALUES // prod(series.shape[1:]), _FEWEST_SAMPLES))
        ordered = np.sort(series[np.linspace(0, len(series) - 1, some).astype(int)], 0)
        edge = max(some // 20, 1) if some > 2 else 0
        low, high = (ordered[at].astype(np.float64) for at in (edge, -1 - edge))
        # A feature that mostly rests, such as a rare flag or a silent band, shows nothing of its own span.
        is_resting = ordered[some // 4] == ordered[-1 - some // 4]
        span = np.where(is_resting, high.max() - low.min() or np.inf, high - low)
        return Usual(ordered[some // 2], np.minimum(1 / span, 1e38).astype(np.float32))

    def strangeness(self, batch: Array) -> Array:
        """For each sample, how far its strangest value lies from that value's median, in its usual spans."""
        with np.errstate(over="ignore", invalid="ignore"):
            distances = np.abs(batch - self.median) * self.per_span
        return np.asarray(np.nan_to_num(distances.reshape(len(batch), -1).max(1)), np.float64)


def strangeness(inputs: Mapping[str, Series]) -> Array:
    scores = [np.concatenate([*map(Usual.of(x).strangeness, batches(x))]) for x in inputs.values()]
    return np.asarray(np.max(scores, 0))


def outliers(scores: Array) -> Array:
    """The places of the few samples that a wide gap parts from all the others. A long tail has no gap."""
    order = np.argsort(-scores, kind="stable")[: int(max(_MOST_SHARE * len(scores), 2)) + 1]
    if len(scores) < _FEWEST_SAMPLES:
        return order[:0]
    gaps = np.flatnonzero(scores[order[:-1]] > _GAP * np.maximum(scores[order[1:]], 1))
    return np.sort(order[: gaps.max(initial=-1) + 1])


def outlier_note(places: Array) -> str:
    named = ", ".join(map(str, places[:_MOST_NAMED])) + f" and {len(places) - _MOST_NAMED} more" * (
        len(places) > _MOST_NAMED
    )
    return (
        f"Left out of calibration, for a value far outside all the others: sample{'s' * (len(places) > 1)} "
        f"{named}, counting from 0. If such values are real, give --input-range to keep them."
    )
