"""Scores, and 95% intervals on the difference between two models' scores on the same samples."""

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import batch_slices

Interval = tuple[float, float]

_Z_95 = 1.959964
Z_ONE_SIDED = 1.644854


def relative_error(values: Array, reference: Array) -> float:
    """The root mean square of the error, over that of the reference."""
    error = size = 0.0
    for part in batch_slices(reference):
        wanted = reference[part].astype(np.float64).ravel()
        error, size = error + np.square(values[part].ravel() - wanted).sum(), size + np.square(wanted).sum()
    return float(np.sqrt(error / size)) if size else float(error > 0)


def rmse(values: Array, targets: Array) -> float:
    squares = sum(
        np.square(values[part] - targets[part], dtype=np.float64).sum() for part in batch_slices(values)
    )
    return float(np.sqrt(squares / values.size))


def accuracy_interval(right: Array, reference_right: Array) -> Interval:
    """Agresti and Min's interval for matched pairs, which stays sound when few samples change."""
    gained, lost = np.sum(right & ~reference_right) + 0.5, np.sum(~right & reference_right) + 0.5
    count = len(right) + 2
    half = _Z_95 * np.sqrt(gained + lost - (gained - lost) ** 2 / count) / count
    return _around((gained - lost) / count, half)


def least_share(count: int, total: int) -> float:
    """Wilson's lower 95% bound on a proportion."""
    share, pull = min(count / total, 1), Z_ONE_SIDED**2 / total
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return float(max(share + pull / 2 - half, 0) / (1 + pull))


def roc_auc(scores: Array, positive: Array) -> float:
    return float(_share_below(scores[positive], scores[~positive]).mean())


def auc_interval(scores: Array, reference: Array, positive: Array) -> Interval:
    """DeLong's interval for two correlated ROC curves."""
    by_positive, by_negative = (
        _share_below(scores[side], scores[~side]) - _share_below(reference[side], reference[~side])
        for side in (positive, ~positive)
    )
    variance = sum(np.var(part, ddof=1) / len(part) for part in (by_positive, by_negative))
    return _around(by_positive.mean(), _Z_95 * np.sqrt(variance))


def _share_below(values: Array, others: Array) -> Array:
    """For each value, the share of `others` under it; a tie counts half."""
    others = np.sort(others)
    return (
        (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / 2 / len(others)
    )


def _around(middle: float, half: float) -> Interval:
    return float(max(middle - half, -1)), float(min(middle + half, 1))
