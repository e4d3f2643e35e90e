"""Which output each label stands for, judged by the float model's answers.

`votes` counts samples by label and then by the model's answer. An order gives each label's output.
"""

from collections.abc import Sequence

import numpy as np

from crumbc.compiler.numerics.arrays import Array

_MOST_STRAYS = 0.1  # of the classes: among many, a few samples make some look swapped by chance


def best_of(votes: Array, orders: Sequence[Array]) -> Array | None:
    """The order that clearly beats each of the others, on the labels where they differ."""
    hits = [votes[np.arange(len(votes)), order] for order in orders]
    best = int(np.argmax([it.sum() for it in hits]))
    for order, rival in zip(orders, hits, strict=True):
        differ = order != orders[best]
        if differ.any() and not _clearly_more(hits[best][differ].sum(), rival[differ].sum()):
            return None
    return orders[best]


def agreed_order(votes: Array, usual: Array) -> Array | None:
    """For as many labels as outputs: `usual` if the answers bear it out, or one that they clearly show."""
    from scipy.optimize import linear_sum_assignment

    labels = np.arange(len(votes))
    ties_to_usual = np.eye(len(votes))[usual] / (len(votes) + 1)
    best: Array = linear_sum_assignment(votes + ties_to_usual, maximize=True)[1]
    moved, crossed = best != usual, votes[:, best]
    own = crossed.diagonal()
    if np.mean(own > 0) <= 0.5:
        return None
    beats_swap = _clearly_more(own[:, None] + own, crossed + crossed.T) | (labels[:, None] == labels)
    if (beats_swap | ~(moved[:, None] & moved)).all() and (own[moved] > 0).sum() >= moved.sum() - 1:
        return best
    contradicted = moved & _clearly_more(own, votes[labels, usual])
    return usual if moved.mean() <= _MOST_STRAYS and not contradicted.any() else None


def _clearly_more(count: Array, rival: Array) -> Array:
    """A sign test, at two standard deviations."""
    return np.asarray((count > rival) & (count - rival >= 2 * np.sqrt(count + rival)))
