"""The search over mean bits."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from threading import RLock

from crumbc.compiler.data import Dataset
from crumbc.compiler.emit import Code
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, IntGraph
from crumbc.compiler.numerics.series import Series
from crumbc.compiler.pipeline import generate
from crumbc.compiler.quantize import Allocator, Quantized, calibrate, layer_rules, quantize
from crumbc.compiler.quantize.allocation import bits_span
from crumbc.compiler.quantize.distil import require_tensorflow
from crumbc.compiler.quantize.sharing import count_weights
from crumbc.compiler.spec import Spec
from crumbc.sim.fit.explain import layers_to_blame, what_takes_the_room
from crumbc.sim.fit.limits import DEFAULT_MAX_DROP, DEFAULT_MAX_ERROR, Limits
from crumbc.sim.fit.loss import Loss, LossEstimator
from crumbc.sim.measure import Measurement, measure
from crumbc.sim.quality.judge import task_of
from crumbc.targets import Target

_LADDER = (2, 2.25, 2.5, 2.75, 3, 3.25, 3.5, 3.75, 4, 4.5, 5, 6, 7)
_FEWEST_SAMPLES, _HELD_OUT_SHARE, _MOST_HELD_OUT = 90, 1 / 3, 1000


@dataclass(frozen=True, eq=False)
class Fit:
    quantized: Quantized
    code: Code
    loss: Loss | None
    """Known when accuracy was searched for or limited."""
    notes: tuple[str, ...]
    unmet: tuple[str, ...]
    """The stated limits on accuracy that were missed. Flash and RAM are judged on the final measurement."""


@dataclass(eq=False)
class Search:
    """Keeps every calibration and quantization, so that further targets and widths reuse them."""

    graph: FloatGraph
    spec: Spec
    data: Dataset | None
    degraded: Mapping[str, Series] | None = None
    deploy: Callable[[IntGraph], IntGraph] = lambda graph: graph
    """A last change to the integer graph, such as a packed input."""

    _allocators: dict[tuple[float, str], Allocator] = field(default_factory=dict, init=False)
    _quantized: dict[str, Quantized] = field(default_factory=dict, init=False)
    _losses: dict[Quantized, Loss] = field(default_factory=dict, init=False)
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
        is_open = spec.defaults.bits is None and any(rule.bits is None for rule in rules.values())
        self._check(spec, limits)
        if (is_open or limits.states_accuracy) and self.data and len(self.data) >= _FEWEST_SAMPLES:
            share = round(min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(self.data)), 3)
            spec = spec.with_options(holdout=spec.holdout or share)

        def build(quantized: Quantized) -> tuple[Code, Measurement | None]:
            return _build(self.deploy(quantized.integer), target, limits, name, cc)

        ceiling, notes = spec.ceiling, list[str]()
        if is_open:  # distillation only adds accuracy, so it can wait for the width that is chosen
            quick = spec.with_options(effort="normal")
            wanted = self._fewest_bits(quick, limits, notes)
            ceiling = self._within_budgets(quick, wanted, limits.budgets(target), build)
            if ceiling < wanted:
                notes.append(f"Flash or RAM, and not accuracy, set the width: {wanted:g} bits would not fit.")
        quantized = self._quantize(spec, ceiling)
        code, size = build(quantized)
        if size and any(over > 0 for over in _excess(size, limits.budgets(target))):
            notes.append(what_takes_the_room(code, size, is_smallest=is_open))

        loss = self._loss(quantized) if is_open or limits.states_accuracy else None
        unmet = []
        if loss:
            notes.append(f"On {loss.samples} held-out samples, at 95% confidence, {_describe(loss, limits)}.")
        if limits.states_accuracy and not (loss and _meets(loss, limits)):
            blamed = ", ".join(layers_to_blame(self._allocator(spec), quantized.spec)) or "8-bit activations"
            unmet.append(f"The limit is missed: {_describe(loss, limits)}. Most error comes from {blamed}.")
        return Fit(quantized, code, loss, (*quantized.notes, *notes), tuple(unmet))

    def _check(self, spec: Spec, limits: Limits) -> None:
        if spec.effort == "max":
            require_tensorflow()
        if limits.states_accuracy and (self.data is None or len(self.data) < _FEWEST_SAMPLES):
            raise InputError(
                f"a limit on accuracy needs {_FEWEST_SAMPLES} or more calibration samples. "
                "Give them with --calib, or leave out --max-drop and --max-error."
            )
        if (
            limits.max_drop is not None
            and self.data
            and task_of(self.graph, self.data.labels) != "classifier"
        ):
            raise InputError("--max-drop is for classifiers, and this model is not one. Use --max-error.")

    def _fewest_bits(self, spec: Spec, limits: Limits, notes: list[str]) -> float:
        fewest, most = bits_span(self.graph, spec)
        if not spec.holdout or self.data is None:
            notes.append(
                f"With fewer than {_FEWEST_SAMPLES} calibration samples the loss of accuracy cannot be "
                "estimated, so the weights are kept wide. Give more samples, or choose with --bits."
            )
            return most
        ladder = [fewest, *(bits for bits in _LADDER if fewest < bits < most), most]

        def is_enough(bits: float) -> bool:
            loss = self._loss(self._quantize(spec, bits))
            return bool(loss and _meets(loss, limits))

        return ladder[bisect_left(ladder[:-1], True, key=is_enough)]

    def _within_budgets(
        self,
        spec: Spec,
        ceiling: float,
        budgets: tuple[int | None, int | None],
        build: Callable[[Quantized], tuple[Code, Measurement | None]],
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

    def _allocator(self, spec: Spec) -> Allocator:
        key = spec.holdout, "" if spec.holdout else spec.effort
        with self._lock:
            if key not in self._allocators:
                self._allocators[key] = Allocator(calibrate(self.graph, spec, self.data, self.degraded))
            return self._allocators[key]

    def _quantize(self, spec: Spec, ceiling: float | None) -> Quantized:
        with self._lock:
            allocator = self._allocator(spec)
            resolved = allocator.resolve(spec, ceiling)
            if (key := resolved.to_toml()) not in self._quantized:
                self._quantized[key] = quantize(allocator.calibration, resolved)
            return self._quantized[key]

    def _loss(self, quantized: Quantized) -> Loss | None:
        with self._lock:
            calibration = self._allocator(quantized.spec).calibration
            if quantized not in self._losses and len(calibration.held_out) > 1:
                estimator = LossEstimator(calibration.graph, calibration.supply.take(calibration.held_out))
                self._losses[quantized] = estimator.estimate(quantized.integer)
            return self._losses.get(quantized)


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


def _checks(loss: Loss, limits: Limits) -> list[tuple[str, float, float]]:
    """Each limit that applies, as (what is measured, its value, the limit)."""
    checks = []
    if loss.drop is not None and (limits.max_drop is not None or limits.max_error is None):
        checks.append(("the drop in points", loss.drop, limits.max_drop or DEFAULT_MAX_DROP))
    if loss.drop is None or limits.max_error is not None:
        checks.append(("the outputs' relative error", loss.error, limits.max_error or DEFAULT_MAX_ERROR))
    return checks


def _meets(loss: Loss, limits: Limits) -> bool:
    return all(value <= limit for _, value, limit in _checks(loss, limits))


def _describe(loss: Loss | None, limits: Limits) -> str:
    checks = _checks(loss, limits) if loss else []
    parts = [f"{what} is at most {value:.3g} (limit {limit:g})" for what, value, limit in checks]
    return " and ".join(parts) or "too few samples were held out to tell"
