"""Normalises layers' weights and rounds them by their quantizers' own thresholds."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.weights import CodedWeights
from crumbc.compiler.progress import track
from crumbc.compiler.quantizers.design import Design
from crumbc.compiler.quantizers.distributions import Sample
from crumbc.compiler.quantizers.registry import quantizer_of
from crumbc.compiler.quantizers.settings import QuantizerSettings
from crumbc.compiler.quantizers.supports import make_design

# The search for accuracy tries these multiples of the support with the best SQNR; nearer ones win ties.
_ACCURACY_FACTORS = sorted(2 ** (np.arange(-8, 17) / 8), key=lambda factor: abs(np.log(factor)))


@dataclass(frozen=True, eq=False)
class LayerToCode:
    rows: Array  # [channel][input]
    bias: Array
    bits: int
    settings: QuantizerSettings


@dataclass(frozen=True, eq=False)
class Coded:
    weights: CodedWeights
    bias: Array
    """Rounded like the weights under normalisation by model, as in the thesis; otherwise unchanged."""
    support: float | None


Score: TypeAlias = Callable[[dict[str, Coded]], float]
"""The accuracy of the model with these layers coded so."""


@dataclass(frozen=True, eq=False)
class _Normalised:
    """A layer as `rows * spread + centre`, with a spread and a centre for each channel."""

    layer: LayerToCode
    centre: Array
    spread: Array

    @cached_property
    def rows(self) -> Array:
        divisor = np.where(self.spread > 0, self.spread, 1)
        return np.asarray((self.layer.rows - self.centre[:, None]) / divisor[:, None], np.float32)

    @cached_property
    def bias(self) -> Array | None:
        """None unless it is quantized too."""
        if self.layer.settings.normalisation != "model" or not self.layer.bias.any():
            return None
        return np.asarray((self.layer.bias - self.centre) / np.where(self.spread > 0, self.spread, 1))

    def code(self, design: Design) -> Coded:
        weights = CodedWeights(
            self.layer.bits, design.codes(self.rows), design.levels, self.spread, self.centre
        )
        bias = (
            self.layer.bias if self.bias is None else design.quantize(self.bias) * self.spread + self.centre
        )
        return Coded(weights, bias, design.support if np.isfinite(design.support) else None)


class Pool:
    """Layers that share one design: all that are normalised by model with the same settings, or one alone."""

    def __init__(self, members: dict[str, _Normalised]) -> None:
        self._members = members
        first = next(iter(members.values())).layer
        self.bits, self.settings = first.bits, first.settings
        parts = [part.ravel() for it in members.values() for part in (it.rows, it.bias) if part is not None]
        self.sample = Sample(np.concatenate(parts, dtype=np.float32))

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def design(self, support: str | float | None = None) -> Design:
        """By the settings, or with another support."""
        settings = self.settings if support is None else self.settings.model_copy(update={"support": support})
        return make_design(settings, self.bits, self.sample)

    def code(self, design: Design) -> dict[str, Coded]:
        return {name: member.code(design) for name, member in self._members.items()}


def pools_of(layers: Mapping[str, LayerToCode]) -> list[Pool]:
    pooled = [layer for layer in layers.values() if layer.settings.normalisation == "model"]
    parameters = [layer.rows for layer in pooled] + [layer.bias for layer in pooled if layer.bias.any()]
    whole = _centre_and_spread(np.concatenate([p.ravel() for p in parameters])[None]) if pooled else (0, 1)
    groups: dict[Hashable, dict[str, _Normalised]] = defaultdict(dict)
    for name, layer in layers.items():
        scope = layer.settings.normalisation or "channel"
        if scope in ("model", "none"):
            statistics = whole if scope == "model" else (0, 1)
        else:
            statistics = _centre_and_spread(layer.rows if scope == "channel" else layer.rows.reshape(1, -1))
        centre, spread = (np.full(len(layer.rows), part, np.float64) for part in statistics)
        key = (layer.bits, layer.settings) if scope == "model" else name
        groups[key][name] = _Normalised(layer, centre, spread)
    return [Pool(members) for members in groups.values()]


def _centre_and_spread(rows: Array) -> tuple[Array, Array]:
    return rows.mean(1, dtype=np.float64), rows.std(1, dtype=np.float64)


def code_pools(designs: Iterable[tuple[Pool, Design]]) -> dict[str, Coded]:
    return {name: coded for pool, design in designs for name, coded in pool.code(design).items()}


def choose_designs(pools: list[Pool], score: Score | None) -> dict[Pool, Design]:
    searched = [
        pool
        for pool in pools
        if score and pool.settings.support == "accuracy" and quantizer_of(pool.settings).has_support
    ]
    start = {pool: pool.design("experimental-sqnr" if pool in searched else None) for pool in pools}
    if not (score and searched):
        return start
    candidates = [
        start | {pool: pool.design(start[pool].support * float(factor)) for pool in searched}
        for factor in _ACCURACY_FACTORS
    ]
    return max(
        track(candidates, "Searching supports"), key=lambda designs: score(code_pools(designs.items()))
    )


def code_layers(layers: Mapping[str, LayerToCode], score: Score | None = None) -> dict[str, Coded]:
    """Each layer on its quantizer's levels. Only the support `accuracy` needs `score`."""
    return code_pools(choose_designs(pools_of(layers), score).items())
