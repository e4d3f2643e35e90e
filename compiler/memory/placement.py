"""Packs items into as little space as it can, given the distances that pairs of them must avoid.

Items go in one at a time, each as low as it fits. What is searched for is the order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

_PATIENCE = 400  # orders tried since the last that was smaller


@dataclass(frozen=True)
class Item:
    floor: int  # its least offset
    height: int  # the space that it needs above its offset
    avoid: list[tuple[int, int, int]] = field(default_factory=list)
    """(other, low, high): its offset minus that of the other must not lie strictly between the two."""


def place(items: Sequence[Item], orders: Sequence[list[int]], least: int, work: int) -> list[int]:
    """The offsets, from the best of these orders and of variations on it.

    The search stops at a size of `least`, or after looking at about `work` constraints.
    """
    order = min(orders, key=lambda order: _size(items, _first_fit(items, order)))
    offsets = best = _first_fit(items, order)
    size, random, stale = _size(items, offsets), Random(0), 0
    for _ in range(work // sum(len(item.avoid) + 4 for item in items)):
        if size[0] <= least or (stale := stale + 1) > _PATIENCE:
            break
        trial = _varied(items, order, offsets, random)
        trial_offsets = _first_fit(items, trial)
        if (trial_size := _size(items, trial_offsets)) <= size:
            if trial_size[0] < size[0]:
                best, stale = trial_offsets, 0
            order, offsets, size = trial, trial_offsets, trial_size
    return best


def _first_fit(items: Sequence[Item], order: list[int]) -> list[int]:
    offsets = [-1] * len(items)
    for index in order:
        item = items[index]
        at = item.floor
        taken = [
            (offsets[other] + low, offsets[other] + high)
            for other, low, high in item.avoid
            if offsets[other] >= 0
        ]
        for low, high in sorted(taken):
            if low >= at:
                break
            at = max(at, high)
        offsets[index] = at
    return offsets


def _size(items: Sequence[Item], offsets: list[int]) -> tuple[int, int]:
    """The space in all, and how many items reach its top."""
    tops = [offset + item.height for offset, item in zip(offsets, items, strict=True)]
    return max(tops), tops.count(max(tops))


def _varied(items: Sequence[Item], order: list[int], offsets: list[int], random: Random) -> list[int]:
    """Moves one or two items that are at the top, or near one that is, to other places in the order."""
    tops = [offset + item.height for offset, item in zip(offsets, items, strict=True)]
    index, varied = tops.index(max(tops)), list(order)
    for _ in range(random.choice((1, 1, 2, 3))):
        while items[index].avoid and random.random() < 0.6:
            index = random.choice(items[index].avoid)[0]
        varied.remove(index)
        varied.insert(random.choice((0, len(varied), random.randint(0, len(varied)))), index)
    return varied
