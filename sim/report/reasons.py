"""The verdict's sentences: what was lost, where, and what to do about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from crumbc.sim.quality import Loss
from crumbc.sim.report.results import Evaluation

_NAMED, _MOST_LISTED = 3, 12
_WORTH_NAMING = 0.1  # of an output's error


@dataclass(frozen=True)
class Cause:
    rises: dict[str, float]
    """The share of an output's error that each tensor adds, the largest first."""
    narrow: frozenset[str]
    """The tensors that have 8 bits."""


def headline(result: Evaluation, quality: str) -> str:
    """What the first line says after the fit."""
    if not result.samples:
        return ": its quality is unmeasured"
    if result.accuracy is not None and result.float_accuracy is not None:
        parts = [f"accuracy {result.accuracy:.1%} (float {result.float_accuracy:.1%})"]
    elif result.auc is not None and result.float_auc is not None:
        parts = [f"ROC AUC {result.auc:.3f} (float {result.float_auc:.3f})"]
    else:
        parts = [] if result.agreement is None else [f"{result.agreement:.1%} agreement with float"]
    if result.detections and result.task != "classifier":
        parts.append(f"keeps {result.detections_kept:,} of {result.detections:,} detections")
    errors = [it.error for it in result.outputs if not it.is_classes]
    if errors and result.auc is None:
        parts.append(f"output error {max(errors):.1%}")
    warning = {"collapsed": ", but has collapsed", "missed": ", but misses a limit"}.get(quality, "")
    return f"{warning}: {', '.join(parts or [f'output error {result.output_error:.1%}'])}"


def subject(loss: Loss, result: Evaluation) -> str:
    output = f"output {loss.output!r}"
    if loss.measure == "drop":
        return "the drop in points" + f" of {output}" * (len(result.outputs) > 1)
    if loss.measure == "detections":
        return f"the share of detections that {output} loses or adds"
    channel = "" if loss.channel is None else f"channel {loss.channel} of "
    return f"the {loss.measure} of {channel}{output} against its spread"


def _figure(loss: Loss, fraction: float) -> str:
    number = f"{100 * fraction:,.0f}" if fraction >= 1 else f"{100 * fraction:.3g}"
    return number if loss.measure == "drop" else f"{number}%"


def _at_most(loss: Loss, limit: float, result: Evaluation) -> str:
    verb = "is" if loss.measure == "detections" else "is at most"
    if loss.value <= limit < loss.bound:
        verb = f"is about {_figure(loss, loss.value)} and at most"
    return f"{subject(loss, result)} {verb} {_figure(loss, loss.bound)} (limit {_figure(loss, limit)})"


def promised(losses: Sequence[tuple[Loss, float]], samples: int, result: Evaluation) -> list[str]:
    """Of many, those nearest to their limits."""
    if not losses:
        return []
    first, *others = sorted(losses, key=lambda pair: -pair[0].bound / pair[1])[:_NAMED]
    nearest = [first, *((loss, limit) for loss, limit in others if loss.bound > limit / 100)]
    claims = " and ".join(_at_most(loss, limit, result) for loss, limit in nearest)
    return [f"On {samples} held-out samples, at 95% confidence, {claims}."]


def missed(loss: Loss, limit: float, data: str | None, result: Evaluation, cause: Cause) -> str:
    """A score on `data`, or with none a promise from the held-out samples."""
    score = f"{subject(loss, result)} is {_figure(loss, loss.value)} (limit {_figure(loss, limit)})"
    finding = f" on {data}: {score}" if data else f": {_at_most(loss, limit, result)}"
    return f"The limit is missed{finding}. {_advice(loss, result, cause)}"


def collapse(loss: Loss, result: Evaluation, cause: Cause) -> str:
    about = "about " if loss.measure == "drop" and result.interval is None else ""
    finding = f"{subject(loss, result)} is {about}{_figure(loss, loss.value)}"
    return f"The model has collapsed on {result.data}: {finding}. {_advice(loss, result, cause)}"


def lacking(classes: Sequence[int], result: Evaluation, output: str) -> str:
    has_names = output == result.outputs[0].name and len(result.class_names) > max(classes)
    names = [result.class_names[it] if has_names else str(it) for it in classes]
    listed = ", ".join(names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)
    noun, verb = ("class", "is") if len(names) == 1 else ("classes", "are")
    of = f" of output {output!r}" * (len(result.outputs) > 1)
    return f"{len(names)} {noun}{of} {verb} absent from the calibration data ({listed})"


def absent_classes(classes: Sequence[int], result: Evaluation, output: str) -> str:
    return (
        f"The limit is missed: {lacking(classes, result, output)}, so nothing bounds the loss on them. "
        "Give --calib with samples of every class, or choose the width with --bits."
    )


def saturation(result: Evaluation) -> list[str]:
    worst = sorted(result.saturation.items(), key=lambda pair: -pair[1])
    listed = ", ".join(f"{name} ({100 * share:.3g}%)" for name, share in worst[:_NAMED])
    more = f" and {len(worst) - _NAMED} more tensors" * (len(worst) > _NAMED)
    finding = f"On {result.data}, values run past their range and saturate in {listed}{more}."
    return [f"{finding} More varied --calib would widen the ranges."] if worst else []


def _advice(loss: Loss, result: Evaluation, cause: Cause) -> str:
    widths = {layer.name: layer.bits for layer in result.layers if layer.bits}
    ranked = list(cause.rises)
    blamed = ranked[:1] + [name for name in ranked[1:_NAMED] if cause.rises[name] >= _WORTH_NAMING]

    def described(name: str) -> str:
        why = f"{8 if name in cause.narrow else 16}-bit activations"
        if name in widths and (widths[name] < 8 or name not in cause.narrow):
            why = f"{widths[name]}-bit weights"
        return f"{name} ({why}{', saturated' * (name in result.saturation)}, {cause.rises[name]:.0%})"

    remedies = []
    if min(widths.values(), default=8) < 8:
        remedies.append("allow the weights more --bits")
    if any(widths.get(name, 8) == 8 and name in cause.narrow for name in blamed):
        remedies.append("set `activation_bits = 16` in the spec")
    remedies.append("give more or more varied --calib")
    allowed = ceil(100 * max(loss.value, loss.bound))
    flag = f"--max-drop {allowed}" if loss.measure == "drop" else f"--max-error {allowed}%"
    source = f"Most error comes from {', '.join(map(described, blamed))}. " if blamed else ""
    better = f"To do better, {', or '.join(remedies)}."
    return f"{source}{better} To accept it, give a limit of your own, such as {flag}."
