"""How much top-1 accuracy a classifier loses, told without labels. Logits are [sample, class].

A changed answer costs the gap between the two classes' odds of being right. The model's own probabilities
cannot give those odds, since scaling its logits changes them and no answer. So the logits are first scaled
to a fixed boldness. `python -m benchmarks.bound` checks the result.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.sim.quality.metrics import Z_ONE_SIDED

_USUAL_LEAD = 6.0  # the top class's median lead over the second, in nats, if a model is well calibrated
_RIVALS, _MOST_ERRORS = 4, 256
_FEWEST_IN_CLASS = 10  # a class with fewer samples gets less than its even share of the weight
_STRAY = 0.25  # of the median lead: an answer with less is no sign that its class is in the data
_LEAST_COST = 0.02  # sets the least variance of a bound, for few errors may all be small by luck
_ADDED_CLOSE_CALLS = 0.5  # for each sample
_GOLDEN_RATIO = 1.618033988749895  # its multiples spread evenly over the unit interval
_COARSEST_RESOLUTION = 0.005  # so that few samples can still promise the default limit
_MOST_ABSENT = 2 / 3


@dataclass(frozen=True, eq=False)
class Ranking:
    """The float model's logits on some data."""

    logits: Array
    labels: Array | None = None

    @cached_property
    def _top(self) -> Array:
        return np.argsort(-self.logits, 1, kind="stable")[:, :_RIVALS]

    @cached_property
    def _median_lead(self) -> float:
        first, second = np.take_along_axis(self.logits, self._top[:, :2], 1).astype(np.float64).T
        return float(np.median((first - second)[first > second])) if (first > second).any() else 1

    @cached_property
    def _behind(self) -> Array:
        """How far each class is behind the top one, in median leads."""
        return np.asarray(
            (self.logits.max(1, keepdims=True) - self.logits.astype(np.float64)) / self._median_lead
        )

    @cached_property
    def _leads(self) -> Array:
        return np.take_along_axis(self._behind, self._top[:, 1:2], 1)[:, 0]

    @cached_property
    def _classes(self) -> Array:
        return self._top[:, 0] if self.labels is None else self.labels

    @cached_property
    def absent(self) -> tuple[int, ...]:
        shown = self._classes if self.labels is not None else self._classes[self._leads >= _STRAY]
        shown = shown if len(shown) else self._classes
        return tuple(map(int, np.setdiff1d(np.arange(self.logits.shape[1]), shown)))

    @cached_property
    def absent_share(self) -> float:
        """Of the classes that so many samples, drawn evenly, would show."""
        count, classes = self.logits.shape
        expected = int(classes * (1 - (1 - 1 / classes) ** count) + 0.01)
        return max(1 - (classes - len(self.absent)) / expected, 0)

    @property
    def lacks_classes(self) -> bool:
        """Whether so few classes are in the data that it says nothing about the rest."""
        is_single = len(self.absent) == self.logits.shape[1] - 1
        return self.absent_share >= _MOST_ABSENT or (is_single and self.absent_share > 0)

    def estimate(self, answers: Array, rows: Array | slice) -> tuple[float, float]:
        """What the answers for these samples are expected to lose, and a lower 95% bound on that."""
        costs = _costs(self._behind[rows], _USUAL_LEAD)[np.arange(len(answers)), answers]
        return float(costs.mean()), float(costs.mean() - Z_ONE_SIDED * costs.std() / np.sqrt(len(costs)))

    def bound(self, errors: Array, held_out: Array) -> float:
        """An upper 95% bound on the loss, given the errors of the logits on the held-out samples.

        Few of those are close calls, so counting their changed answers would be mostly luck. Each error is
        therefore tried on every sample, with both signs.
        """
        if self.lacks_classes:
            return self.absent_share
        count, top = len(self.logits), np.tile(self._top, (2, 1))
        ranked = np.take_along_axis(self.logits, self._top, 1).astype(np.float64)
        # Training clears its own samples from the classes' borders, so copies are added that lie closer.
        closer = ranked.copy()
        closer[:, 0] = ranked[:, 1] + self._median_lead * (np.arange(1, count + 1) * _GOLDEN_RATIO % 1)
        ranked = np.vstack([ranked, closer])
        costs = _costs((ranked[:, :1] - ranked) / self._median_lead, self._boldness)

        def cost(rows: Array, moves: Array) -> Array:
            return np.asarray(sum(costs[rows, (ranked[rows] + it).argmax(1)] for it in (moves, -moves)) / 2)

        closest = np.argsort(self._leads[held_out])[: min(-(-len(held_out) // 2), _MOST_ERRORS)]
        crossed = np.array([cost(np.arange(2 * count), errors[it][top]) for it in closest])
        crossed = crossed[:, :count] + _ADDED_CLOSE_CALLS * crossed[:, count:]
        own = cost(held_out, np.take_along_axis(errors, top[held_out], 1))
        # A class that is rare here may be common in use, so the classes are also given even shares.
        counts = np.bincount(self._classes)[self._classes]
        bounds = []
        for weights in np.ones(count), 1 / np.maximum(counts, _FEWEST_IN_CLASS):
            mean, variance = _mean_of_table(crossed, weights[held_out][closest], weights)
            mean = max(mean, np.average(own, weights=weights[held_out]))
            bounds.append(mean + Z_ONE_SIDED * np.sqrt(variance + _LEAST_COST * mean / len(held_out)))
        # The weights were not fitted to absent classes, whose errors are therefore larger.
        bound = max(bounds) / (1 - self.absent_share) ** 2
        # The held-out samples cannot vouch for less than one of them.
        return float(np.clip(bound, min(1 / len(held_out), _COARSEST_RESOLUTION), 1))

    @cached_property
    def _boldness(self) -> float:
        """Labels may show that even close calls are right, as on a task without noise."""
        if self.labels is None:
            return _USUAL_LEAD
        leads, right = (
            _USUAL_LEAD * 2.0 ** np.arange(8),
            self._behind[np.arange(len(self.labels)), self.labels],
        )
        surprise = [np.mean(it * right + np.log(np.exp(-it * self._behind).sum(1))) for it in leads]
        return float(leads[np.argmin(surprise)])


def _costs(behind: Array, lead: float) -> Array:
    """Of answering with each class, if the median lead is this many nats."""
    odds = np.exp(-lead * behind)
    return np.asarray((1 - odds) / odds.sum(1, keepdims=True))


def _mean_of_table(table: Array, row_weights: Array, column_weights: Array) -> tuple[float, float]:
    """A weighted mean and its variance, where both the rows and the columns are random samples."""
    rows, columns = row_weights / row_weights.sum(), column_weights / column_weights.sum()
    mean = rows @ table @ columns
    parts = rows * (table @ columns - mean), columns * (rows @ table - mean)
    return float(mean), float(sum(np.square(part).sum() for part in parts))
