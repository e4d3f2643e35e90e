"""The search over mean bits."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from threading import RLock

import numpy as np

from crumbc.compiler.data import Dataset
from crumbc.compiler.emit import Code
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, IntGraph
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series
from crumbc.compiler.parallel import Memo
from crumbc.compiler.pipeline import generate
from crumbc.compiler.quantize import (
    Allocator,
    Calibration,
    Quantized,
    calibrate,
    choose_precision,
    has_narrow_weights,
    layer_rules,
    quantize,
)
from crumbc.compiler.quantize.allocation import bits_span
from crumbc.compiler.quantize.distil import require_tensorflow
from crumbc.compiler.quantize.sharing import count_weights
from crumbc.compiler.spec import Spec
from crumbc.sim.fit.explain import what_takes_the_room
from crumbc.sim.fit.limits import Limits
from crumbc.sim.fit.promise import Forecaster, Promise
from crumbc.sim.measure import Measurement, measure
from crumbc.sim.quality.heads import Task, heads_of, task_of
from crumbc.sim.quality.losses import DEFAULT_LIMITS
from crumbc.targets import Target

_LADDER = (2, 2.25, 2.5, 2.75, 3, 3.25, 3.5, 3.75, 4, 4.5, 5, 6, 7)
_FEWEST_SAMPLES, _HELD_OUT_SHARE, _MOST_HELD_OUT = 90, 1 / 3, 1000
_CLASSIFIER_ACTIVATION_ERROR = 0.03
_WORTHWHILE = 0.8  # finer activations that still miss a limit are kept only if they cut the loss to this

Builder = Callable[[Quantized], tuple[Code, Measurement | None]]


@dataclass(frozen=True, eq=False)
class Fit:
    quantized: Quantized
    code: Code
    promise: Promise | None
    """Known when accuracy was searched for or limited, and there is data."""
    with_defaults: bool
    """Whether the default limits hold. Given bits outrank them, and so does a budget that set the width."""
    notes: tuple[str, ...]


@dataclass(eq=False)
class Search:
    """Keeps every calibration and quantization, so that further targets and widths reuse them."""

    graph: FloatGraph
    spec: Spec
    data: Dataset | None
    degraded: Mapping[str, Series] | None = None
    deploy: Callable[[IntGraph], IntGraph] = lambda graph: graph
    """A last change to the integer graph, such as a packed input."""
    known_task: Task | None = None
    """What other data has shown the model to be."""

    _calibrations: Memo[Calibration] = field(default_factory=Memo, init=False)
    _allocators: Memo[Allocator] = field(default_factory=Memo, init=False)
    _quantized: dict[str, Quantized] = field(default_factory=dict, init=False)
    _forecasters: dict[bytes, Forecaster] = field(default_factory=dict, init=False)
    _promises: dict[Quantized, Promise] = field(default_factory=dict, init=False)
    _lock: RLock = field(default_factory=RLock, init=False)

    def best(
        self,
        target: Target,
        limits: Limits,
        name: str = "model",
        cc: str | PathLike[str] | None = None,
        bits: float | None = None,
    ) -> Fit:
        """With `bits`, here or in the spec, that model. Otherwise the smallest within the limits."""
        spec = self.spec.with_options(bits=bits)
        rules = layer_rules(self.graph, spec)
        is_open = spec.defaults.bits is None and (not rules or any(it.bits is None for it in rules.values()))
        self._check(spec, limits)
        if (is_open or limits.states_accuracy) and self.data and len(self.data) >= _FEWEST_SAMPLES:
            share = round(min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(self.data)), 3)
            spec = spec.with_options(holdout=spec.holdout or share)

        def build(quantized: Quantized) -> tuple[Code, Measurement | None]:
            return _build(self.deploy(quantized.integer), target, limits, name, cc)

        # Distillation only adds accuracy, so it can wait for the width that is chosen.
        plain, budgets, notes = spec.with_options(effort="normal"), limits.budgets(target), list[str]()
        chosen, wanted = self._least_precision(plain, limits, is_open)
        ceiling, with_defaults = wanted, is_open
        if is_open and wanted is not None:
            ceiling = self._within_budgets(chosen, wanted, budgets, build)
            if chosen != plain and _is_over(build(self._quantize(chosen, ceiling))[1], budgets):
                chosen, ceiling = plain, self._within_budgets(plain, wanted, budgets, build)
                notes.append("Finer activations would be more accurate, but would not fit.")
            if ceiling < wanted:
                notes.append(f"Flash or RAM, and not accuracy, set the width: {wanted:g} bits would not fit.")
            with_defaults = not notes  # each says that a budget has had the last word
        quantized = self._quantize(chosen.with_options(effort=spec.effort), ceiling)
        code, size = build(quantized)

        if size and _is_over(size, budgets):
            notes.append(what_takes_the_room(code, size, is_smallest=is_open))
        if is_open and rules and not (spec.holdout and self.data):
            notes.append(
                f"With fewer than {_FEWEST_SAMPLES} calibration samples the loss of accuracy cannot be "
                "estimated, so the weights are kept wide. Give more samples, or choose with --bits."
            )
        promise = self._promise(quantized) if is_open or limits.states_accuracy else None
        return Fit(quantized, code, promise, with_defaults, (*quantized.notes, *notes))

    def _least_precision(self, spec: Spec, limits: Limits, is_open: bool) -> tuple[Spec, float | None]:
        """The coarsest activations, and then the fewest bits, that meet the limits; or else the best."""
        ladder = self._ladder(spec) if is_open else [spec.ceiling]
        if self.data is None or not (is_open or limits.states_accuracy):
            return spec, ladder[-1]

        def excess(spec: Spec, bits: float | None) -> float:
            promise = self._promise(self._quantize(spec, bits))
            return limits.excess(promise.losses, is_open) if promise else 0

        def fewest_bits(spec: Spec) -> float | None:
            return ladder[bisect_left(ladder[:-1], True, key=lambda bits: excess(spec, bits) <= 1)]

        if not 1 < excess(spec, bits := fewest_bits(spec)) < np.inf:
            return spec, bits
        best = spec
        for finer in self._finer_activations(spec, limits):
            if excess(finer, bits) <= 1:
                return finer, fewest_bits(finer)
            if excess(finer, bits) < _WORTHWHILE * excess(best, bits):
                best = finer
        return best, bits

    def _ladder(self, spec: Spec) -> list[float | None]:
        """The mean bits to choose among. With nothing held out, only the most are safe."""
        fewest, most = bits_span(self.graph, spec)
        if not (spec.holdout and self.data):
            return [most]
        return [fewest, *(bits for bits in _LADDER if fewest < bits < most), most]

    def _finer_activations(self, spec: Spec, limits: Limits) -> list[Spec]:
        only_classes = all(head.logits for head in heads_of(self.graph, self._task))
        first = (limits.max_error or DEFAULT_LIMITS["error"]) / 2
        first = _CLASSIFIER_ACTIVATION_ERROR if only_classes and not limits.max_error else min(first, 1)
        errors = (it for it in (first, first / 4) if it < (spec.activation_error or np.inf))
        return [spec.with_options(activation_error=it) for it in errors]

    @property
    def _task(self) -> Task:
        labels, names = (self.data.labels, self.data.class_names) if self.data else (None, None)
        return self.known_task or task_of(self.graph, labels, names)

    def _check(self, spec: Spec, limits: Limits) -> None:
        if spec.effort == "max":
            require_tensorflow()
        if limits.states_accuracy and (self.data is None or len(self.data) < _FEWEST_SAMPLES):
            raise InputError(
                f"a limit on accuracy needs {_FEWEST_SAMPLES} or more calibration samples. "
                "Give them with --calib, or leave out --max-drop and --max-error."
            )
        if limits.max_drop is not None and not any(it.logits for it in heads_of(self.graph, self._task)):
            raise InputError(
                "--max-drop is for classifiers, and nothing shows this model to be one. Use --max-error, or "
                "if its output is class scores, give --classes or labelled data."
            )

    def _within_budgets(
        self,
        spec: Spec,
        ceiling: float,
        budgets: tuple[int | None, int | None],
        build: Builder,
    ) -> float:
        """The ceiling, lowered until the linked image fits or nothing is smaller."""
        fewest = bits_span(self.graph, spec)[0]
        weights = count_weights(self.graph)
        while ceiling > fewest:
            quantized = self._quantize(spec, ceiling)
            if not (size := build(quantized)[1]):
                break
            flash, ram = _excess(size, budgets)
            if flash <= 0 and ram <= 0:
                break
            # Widths change RAM only through the kernels' scratch, so there the steps are large.
            lower = quantized.bits_per_weight - (8 * flash / weights + 0.02 if flash > 0 else 0)
            ceiling = max(
                fewest, min(lower, max(b for b in (0, 2, 3, 4) if b < ceiling) if ram > 0 else lower)
            )
        return ceiling

    def _calibration(self, spec: Spec) -> Calibration:
        key = spec.holdout, "" if spec.holdout else spec.effort
        return self._calibrations.get(key, lambda: calibrate(self.graph, spec, self.data, self.degraded))

    def _allocator(self, spec: Spec, ceiling: float | None) -> Allocator:
        calibration, is_narrow = self._calibration(spec), has_narrow_weights(self.graph, spec, ceiling)
        key = calibration, spec.activation_error, is_narrow
        return self._allocators.get(key, lambda: Allocator(choose_precision(calibration, spec, is_narrow)))

    def _quantize(self, spec: Spec, ceiling: float | None) -> Quantized:
        with self._lock:
            allocator = self._allocator(spec, ceiling)
            resolved = allocator.resolve(spec, ceiling)
            if (key := resolved.to_toml()) not in self._quantized:
                self._quantized[key] = quantize(allocator.precision, resolved)
            return self._quantized[key]

    def left_out(self, quantized: Quantized) -> Array:
        """The places of the calibration samples that were taken for glitches."""
        return self._calibration(quantized.spec).left_out

    def _promise(self, quantized: Quantized) -> Promise | None:
        if self.data is None:
            return None
        with self._lock:
            if quantized not in self._promises:
                held_out = self._calibration(quantized.spec).held_out
                new = Forecaster(self.graph, self.data, self._task, held_out, self.left_out(quantized))
                forecaster = self._forecasters.setdefault(held_out.tobytes(), new)
                self._promises[quantized] = forecaster.promise(self.deploy(quantized.integer))
            return self._promises[quantized]


def _build(
    graph: IntGraph, target: Target, limits: Limits, name: str, cc: str | PathLike[str] | None
) -> tuple[Code, Measurement | None]:
    """The fastest plan whose RAM fits, or else the smallest. It is measured only if there are budgets."""
    code, (flash, ram) = generate(graph, target.core.family, name), limits.budgets(target)
    if flash is None and ram is None:
        return code, None
    size = measure(code, target.core, cc=cc)
    while ram is not None and size.ram_bytes > ram:  # the stack changes a little with the plan
        smaller = generate(graph, target.core.family, name, size.arena_bytes - (size.ram_bytes - ram))
        if smaller.arena.size >= code.arena.size:
            break
        code, size = smaller, measure(smaller, target.core, cc=cc)
    return code, size


def _excess(size: Measurement, budgets: tuple[int | None, int | None]) -> tuple[int, int]:
    used = size.flash_bytes, size.ram_bytes
    flash, ram = (0 if a is None or b is None else a - b for a, b in zip(used, budgets, strict=True))
    return flash, ram


def _is_over(size: Measurement | None, budgets: tuple[int | None, int | None]) -> bool:
    return size is not None and max(_excess(size, budgets)) > 0
