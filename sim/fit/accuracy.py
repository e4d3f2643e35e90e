"""The least precision that keeps a model's accuracy, whatever the target."""

from bisect import bisect_left
from dataclasses import dataclass
from math import inf

from crumbc.compiler.errors import InputError
from crumbc.compiler.quantize import Allowance, Quantized
from crumbc.compiler.quantize.allocation import bits_span
from crumbc.compiler.spec import Spec
from crumbc.sim.fit.builder import Builder, Request
from crumbc.sim.fit.limits import Limits
from crumbc.sim.quality.heads import heads_of
from crumbc.sim.quality.losses import DEFAULT_LIMITS, ERRORS

FEWEST_SAMPLES = 90
WORTHWHILE = 0.8  # finer activations that no limit calls for must cut the loss to this
_LADDER = (2, 2.25, 2.5, 2.75, 3, 3.25, 3.5, 3.75, 4, 4.5, 5, 6, 7)
_HELD_OUT_SHARE, _MOST_HELD_OUT = 1 / 3, 1000
_CLASSIFIER_ACTIVATION_ERROR = 0.03


@dataclass(frozen=True, eq=False)
class Accuracy:
    """It sees only the calibration data."""

    builder: Builder
    limits: Limits
    with_defaults: bool

    def __post_init__(self) -> None:
        if self.limits.states_accuracy and len(self.builder.data or ()) < FEWEST_SAMPLES:
            raise InputError(
                f"a limit on accuracy needs {FEWEST_SAMPLES} or more calibration samples. "
                "Give them with --calib, or leave out --max-drop and --max-error."
            )
        if self.limits.max_drop is not None and not any(self._are_classes):
            raise InputError(
                "--max-drop is for classifiers, and nothing shows this model to be one. Use --max-error, or "
                "if its output is class scores, give --classes or labelled data."
            )

    @property
    def _are_classes(self) -> list[bool]:
        return [bool(head.logits) for head in heads_of(self.builder.graph, self.builder.task)]

    def holding_out(self, spec: Spec) -> Spec:
        if (count := len(self.builder.data or ())) < FEWEST_SAMPLES:
            return spec
        return spec.with_options(
            holdout=spec.holdout or round(min(_HELD_OUT_SHARE, _MOST_HELD_OUT / count), 3)
        )

    def can_rank(self, spec: Spec) -> bool:
        return bool(spec.holdout and self.builder.data)

    def excess(self, quantized: Quantized) -> float:
        """The largest loss over its limit."""
        promise = self.builder.promise(quantized)
        return self.limits.excess(promise.losses, self.with_defaults) if promise else 0

    def loss(self, quantized: Quantized) -> tuple[float, float]:
        """What builds are ranked by. With nothing held out, more bits are taken to be better."""
        if not (self.can_rank(quantized.spec) and (promise := self.builder.promise(quantized))):
            return inf, -quantized.bits_per_weight
        return self.excess(quantized), max(it.bound for it in promise.losses if it.measure in ERRORS)

    def ladder(self, spec: Spec) -> list[float]:
        """The mean bits to choose among. With nothing held out, only the most are safe."""
        fewest, most = bits_span(self.builder.graph, spec)
        return (
            [fewest, *(it for it in _LADDER if fewest < it < most), most] if self.can_rank(spec) else [most]
        )

    def least_precision(self, spec: Spec, ladder: list[float] | list[None]) -> Request:
        """The coarsest activations, and then the fewest bits, that meet the limits; or else the best."""

        def at(spec: Spec, rung: int) -> Request:
            return Request(spec, Allowance(ladder[rung] or spec.ceiling))

        def excess(spec: Spec, rung: int) -> float:
            return self.excess(self.builder.quantized(at(spec, rung)))

        def lowest_rung(spec: Spec) -> int:
            return bisect_left(range(len(ladder) - 1), True, key=lambda rung: excess(spec, rung) <= 1)

        best, rung = spec, lowest_rung(spec)
        for finer in self.finer_activations(spec) if 1 < excess(spec, rung) < inf else ():
            if excess(finer, rung) <= 1:
                return at(finer, lowest_rung(finer))
            if excess(finer, rung) < WORTHWHILE * excess(best, rung):
                best = finer
        return at(best, rung)

    def finer_activations(self, spec: Spec) -> list[Spec]:
        first = min((self.limits.max_error or DEFAULT_LIMITS["error"]) / 2, 1)
        if all(self._are_classes) and not self.limits.max_error:
            first = _CLASSIFIER_ACTIVATION_ERROR
        errors = (it for it in (first, first / 4) if it < (spec.activation_error or inf))
        return [spec.with_options(activation_error=it) for it in errors]
