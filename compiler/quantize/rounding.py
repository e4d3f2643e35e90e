"""Rounding with error compensation (GPTQ), for any codebook.

Each input's rounding error is handed on to the inputs that are still to be rounded. Every channel tries
several scales and offsets at once; arrays of trials are [group][input][trial], in units of levels.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.weights import CodedWeights
from crumbc.compiler.quantize.regression import Objective

_BLOCK = 64  # inputs between matrix products

Search = Literal["none", "quick", "full"]
"""How hard to look for better scales and offsets. "quick" is for estimating a width's error."""


class Rounded(NamedTuple):
    coded: CodedWeights
    latent: Array
    """The value that each code was rounded from, in units of levels. Distillation starts from these."""
    error: float
    """The squared error that rounding adds to the layer's outputs, summed over channels."""


class Levels:
    """An ascending integer codebook."""

    def __init__(self, values: Array) -> None:
        self.values = values.astype(np.float32)
        self.low, self.high = float(values[0]), float(values[-1])
        self.step = (self.high - self.low) / (len(values) - 1)
        self.borders = (self.values[1:] + self.values[:-1]) / 2
        self.is_even = bool((np.diff(values) == 1).all())

    def codes(self, x: Array) -> Array:
        return np.searchsorted(self.borders, x).astype(np.uint8)

    def nearest(self, x: Array) -> Array:
        if self.is_even:
            return np.asarray(np.minimum(np.maximum(np.rint(x), self.low), self.high))
        return np.asarray(self.values[self.codes(x)])


def fit_levels(rows: Array, levels: Levels) -> tuple[Array, Array]:
    """A scale and an offset for each row (the last axis) that leave little error in the weights."""
    rows = rows[..., :: max(1, rows.shape[-1] // 1024)].astype(np.float32)
    low, mean, high = (f(rows, axis=-1, keepdims=True) for f in (np.min, np.mean, np.max))
    trials = []
    for shrink in (1.0, 0.7, 0.45):
        scale = np.maximum(shrink * (high - low) / (levels.high - levels.low), 1e-30)
        offset = mean + shrink * (low - mean) - scale * levels.low
        for _ in range(4):  # Lloyd's iteration: round, then regress the weights on their levels
            rounded = levels.nearest((rows - offset) / scale)
            centre = rounded.mean(-1, keepdims=True)
            spread = ((rounded - centre) ** 2).sum(-1, keepdims=True)
            slope = ((rounded - centre) * rows).sum(-1, keepdims=True) / np.maximum(spread, 1e-6)
            scale = np.where(slope > 1e-30, slope, scale)
            offset = mean - scale * centre
        error = np.square(rounded * scale + offset - rows, dtype=np.float64).sum(-1, keepdims=True)
        trials.append(np.concatenate([error, scale, offset], -1))
    best = np.take_along_axis(np.stack(trials), np.stack(trials)[..., :1].argmin(0)[None], 0)[0]
    return best[..., 1], best[..., 2]


def round_compensated(
    objective: Objective, start: CodedWeights, search: Search, unit: float | None = None
) -> Rounded:
    """Rounds onto `start`'s codebook, searching around its scales and offsets for multiples of `unit`."""
    levels, (groups, channels, fan_in) = Levels(start.levels), objective.weights.shape
    # The work is in float32, so it is done on weights and variances near 1.
    magnitude = float(np.abs(objective.weights).max()) or 1.0
    variance = objective.hessian[:, :1, :1]
    hessian = (objective.hessian / variance).astype(np.float32)
    lively = hessian.shape[1]
    weights: Array = (objective.weights / magnitude).astype(np.float32).transpose(0, 2, 1)
    grid = unit / magnitude if unit else 1e-7

    def on_grid(scale: Array, offset: Array) -> tuple[Array, Array]:
        """Keeps the middle of the codebook where it is."""
        snapped = np.maximum(np.rint(scale / grid), 1) * grid
        offset = offset + (scale - snapped) * (levels.low + levels.high) / 2
        return snapped.astype(np.float32), (np.rint(offset / grid) * grid).astype(np.float32)

    scale, offset = (part.reshape(groups, 1, channels) / magnitude for part in (start.scale, start.offset))
    stretch, slide = (np.repeat(column, channels) for column in _trials(fan_in, search).T)
    trials = len(stretch) // channels
    scale, offset, tiled = (
        np.tile(scale, trials),
        np.tile(offset, trials),
        np.tile(weights[:, :lively], trials),
    )
    middle = offset + scale * ((levels.low + levels.high) / 2 + slide * levels.step)
    scale, offset = on_grid(scale * stretch, middle - scale * stretch * (levels.low + levels.high) / 2)

    rounded = _round_in_order((tiled - offset) / scale, objective.hessian, levels)
    for _ in range(0 if search != "full" else 2 if fan_in < 1000 else 1):
        _sweep(rounded, (tiled - offset) / scale, hessian, levels)
        scale, offset = _refit(rounded, tiled, scale, offset, hessian, grid)
    wrong = tiled - (rounded * scale + offset)
    errors = np.einsum("git,git->gt", wrong, hessian @ wrong).reshape(groups, trials, channels)
    best = (errors.argmin(1) * channels + np.arange(channels))[:, None]
    rounded, scale, offset = (np.take_along_axis(part, best, 2) for part in (rounded, scale, offset))

    latent = (weights - offset) / scale
    latent[:, :lively] = (
        rounded if search == "quick" else _sweep(rounded, latent[:, :lively], hessian, levels)
    )
    latent = objective.in_layer_order(latent.transpose(0, 2, 1))
    scale, offset = (
        np.rint(part.ravel().astype(float) / grid) * grid * magnitude for part in (scale, offset)
    )
    coded = CodedWeights(start.bits, levels.codes(latent), start.levels, scale, offset)
    return Rounded(coded, latent, float((errors.min(1) * variance[:, 0]).sum() * magnitude**2))


def unshrunk(coded: CodedWeights, objective: Objective, unit: float) -> CodedWeights:
    """For class scores. Least squares shrinks a row, and with it the score that should win."""
    wanted, rows = objective.weights, coded.values().reshape(objective.weights.shape)
    lively = objective.hessian.shape[1]
    rows, wanted = np.take_along_axis(rows, objective.order[:, None], 2)[..., :lively], wanted[..., :lively]
    weighted = wanted @ objective.hessian
    own, kept = ((weighted * it).sum(2).ravel() for it in (wanted, rows))
    factor = np.clip(np.divide(own, kept, np.ones_like(own), where=kept > 0), 0.8, 1.3)
    middle, scale = coded.levels[[0, -1]].mean(), np.maximum(np.rint(coded.scale * factor / unit), 1) * unit
    offset = np.rint(((coded.offset + coded.scale * middle) * factor - scale * middle) / unit) * unit
    return replace(coded, scale=scale, offset=offset)


def _trials(fan_in: int, search: Search) -> Array:
    """Rows of (factor on the scale, steps added to the offset). Short rows gain most from luck."""
    if search == "none":
        return np.array([[1.0, 0]])
    if search == "quick":
        return np.array([[stretch, 0] for stretch in ((0.9, 1.0, 1.15, 1.3) if fan_in < 100 else (1.15,))])
    count, slides = (12, (-0.25, 0, 0.25)) if fan_in < 100 else (8 if fan_in < 1000 else 3, (0,))
    low, high = (0.75, 1.6) if count > 3 else (1.0, 1.4)
    return np.array([[stretch, slide] for stretch in np.geomspace(low, high, count) for slide in slides])


def _round_in_order(wanted: Array, hessian: Array, levels: Levels) -> Array:
    # With hessian = U D U^T and U unit upper triangular, U's columns say how earlier errors carry over.
    upper = np.linalg.cholesky(hessian[:, ::-1, ::-1])[:, ::-1, ::-1]
    carry = (upper / np.einsum("gii->gi", upper)[:, None]).transpose(0, 2, 1).astype(np.float32, order="C")
    errors = np.empty_like(wanted)
    for first in range(0, wanted.shape[1], _BLOCK):
        block = slice(first, first + _BLOCK)
        owed = wanted[:, block] + carry[:, block, :first] @ errors[:, :first]
        for k in range(first, first + owed.shape[1]):
            value = owed[:, k - first] + (carry[:, k, None, first:k] @ errors[:, first:k])[:, 0]
            errors[:, k] = wanted[:, k] - levels.nearest(value)
    return levels.nearest(wanted - errors)


def _sweep(rounded: Array, wanted: Array, hessian: Array, levels: Levels) -> Array:
    """Coordinate descent on `rounded`, in place. Returns each weight's best value before rounding."""
    carry = hessian / np.einsum("gii->gi", hessian)[..., None]
    errors, latent = wanted - rounded, np.empty_like(rounded)
    for first in range(0, wanted.shape[1], _BLOCK):
        block = slice(first, first + _BLOCK)
        free = rounded[:, block] + carry[:, block] @ errors
        moves = np.empty_like(free)
        for i, k in enumerate(range(first, first + free.shape[1])):
            latent[:, k] = free[:, i] - (carry[:, k, None, first:k] @ moves[:, :i])[:, 0]
            level = levels.nearest(latent[:, k])
            moves[:, i], rounded[:, k] = level - rounded[:, k], level
        errors[:, block] -= moves
    return latent


def _refit(
    rounded: Array, weights: Array, scale: Array, offset: Array, hessian: Array, grid: float
) -> tuple[Array, Array]:
    """The least-squares scale and offset for these codes, on the grid."""
    by_level, by_one = hessian @ rounded, hessian.sum(2, keepdims=True)
    wrong = weights - (rounded * scale + offset)

    def dot(left: Array, right: Array | float) -> Array:
        return np.asarray((left * right).sum(1, keepdims=True, dtype=np.float64))

    levels_levels, levels_ones, ones_ones = dot(by_level, rounded), dot(by_one, rounded), dot(by_one, 1.0)
    levels_wrong, ones_wrong = dot(by_level, wrong), dot(by_one, wrong)
    determinant = levels_levels * ones_ones * (1 + 1e-5) - levels_ones**2 + 1e-30
    change = (levels_wrong * ones_ones - ones_wrong * levels_ones) / determinant
    fitted = np.maximum(np.rint((scale + np.clip(change, -scale / 3, scale / 3)) / grid), 1) * grid
    offset = np.rint((offset + (ones_wrong - (fitted - scale) * levels_ones) / ones_ones) / grid) * grid
    return fitted.astype(np.float32), offset.astype(np.float32)
