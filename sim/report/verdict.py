"""The verdict on a build. It is made here, and the command, the report and the Python API only print it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from crumbc.compiler.errors import InputError
from crumbc.sim.fit import Limits, Promise
from crumbc.sim.quality import Loss
from crumbc.sim.quality.losses import COLLAPSES
from crumbc.sim.report import reasons
from crumbc.sim.report.reasons import Cause
from crumbc.sim.report.results import Evaluation

Standing = Literal["ok", "missed", "collapsed", "unmeasured"]


@dataclass(frozen=True)
class Verdict:
    line: str
    """The first line: fit and quality."""
    quality: Standing
    fits: bool | None
    unmet: tuple[str, ...]
    """Any sentence here makes the exit status 1."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Scores:
    """All that was measured on the data."""

    evaluation: Evaluation
    losses: tuple[Loss, ...]
    absent: dict[str, tuple[int, ...]]
    """By output, the classes that the calibration data lacks, as far as that is known."""
    cause: Callable[[str], Cause]
    """Of an output's error. It takes time, and so is asked only about a failure."""


@dataclass(frozen=True)
class Room:
    """How a build stands against a target's flash and RAM, and the time allowed."""

    target: str
    """With the time, if that has a limit."""
    overruns: tuple[str, ...]
    has_limits: bool
    is_measured: bool


def verdict_on_build(
    scores: Scores, room: Room, limits: Limits, promise: Promise | None, with_defaults: bool
) -> Verdict:
    """A stated limit must be promised by the held-out samples, and no limit be disproved by the scores.

    Where even the best build cannot promise a default limit, it fails only if its estimate is over it too.
    """
    result, absent = scores.evaluation, dict(promise.absent if promise else scores.absent)
    collapsed = _collapsed(scores.losses, limits.stated_for, limits.max_error)
    unmet = [reasons.collapse(it, result, scores.cause(it.output)) for it in collapsed]
    explained = {it.output for it in collapsed}  # one sentence for each output is enough

    promised, held_out = (promise.losses, promise.held_out) if promise else ((), 0)
    sources = [(promised, None if held_out else "the calibration data"), (scores.losses, result.data)]
    for loss, data in ((loss, data) for losses, data in sources for loss in losses):
        limit, is_stated = limits.limit_for(loss, with_defaults), limits.stated_for(loss) is not None
        if (
            limit is None
            or loss.bound <= limit
            or (not is_stated and (loss.value <= limit or loss.is_advisory))
        ):
            continue
        if loss.lacks_classes:
            unmet.append(reasons.absent_classes(absent.pop(loss.output), result, loss.output))
        elif loss.output not in explained:
            unmet.append(reasons.missed(loss, limit, data, result, scores.cause(loss.output)))
        explained.add(loss.output)

    claims = [
        (it, limits.limit_for(it, True))
        for it in promised
        if held_out and not (it.lacks_classes or it.is_advisory)
    ]
    notes = [
        *reasons.promised([(loss, limit) for loss, limit in claims if limit], held_out, result),
        *(f"{reasons.lacking(it, result, name)}, and may lose more." for name, it in absent.items()),
        *reasons.saturation(result),
    ]
    fits = False if room.overruns else True if room.has_limits and room.is_measured else None
    verb = {True: "fits", False: "does not fit", None: "may fit" if room.has_limits else "for"}[fits]
    quality = _standing(result, bool(collapsed), bool(unmet))
    line = f"{result.name} {verb} {room.target}{reasons.headline(result, quality)}"
    return Verdict(line, quality, fits, (*room.overruns, *unmet), tuple(notes))


def verdict_on_simulation(scores: Scores, limits: Mapping[str, float]) -> Verdict:
    """`limits` are fractions, by their flags, and are held against the scores as they are."""
    result = scores.evaluation
    for_classes = any(flag != "--max-error" for flag in limits)

    def stated_for(loss: Loss) -> float | None:
        return (1.0 if for_classes else None) if loss.measure == "drop" else limits.get("--max-error")

    collapsed = _collapsed(scores.losses, stated_for, limits.get("--max-error"))
    unmet = [reasons.collapse(it, result, scores.cause(it.output)) for it in collapsed]
    unmet += filter(None, (_below_threshold(scores, flag, limit) for flag, limit in limits.items()))
    quality = _standing(result, bool(collapsed), bool(unmet))
    line = f"{result.name} on {result.data}{reasons.headline(result, quality)}"
    return Verdict(line, quality, None, tuple(unmet), tuple(reasons.saturation(result)))


def with_verdict(result: Evaluation, verdict: Verdict) -> Evaluation:
    notes = (*result.notes, *verdict.notes)
    return replace(result, verdict=verdict.line, quality=verdict.quality, unmet=verdict.unmet, notes=notes)


def _standing(result: Evaluation, has_collapsed: bool, has_missed: bool) -> Standing:
    return (
        "collapsed" if has_collapsed else "missed" if has_missed else "ok" if result.samples else "unmeasured"
    )


def _collapsed(
    losses: Sequence[Loss], stated_for: Callable[[Loss], float | None], max_error: float | None
) -> list[Loss]:
    """The first for each output. Its bound must show that it is no luck of a few samples."""
    if max_error is not None and max_error >= COLLAPSES["error"]:
        return []
    found: dict[str, Loss] = {}
    for loss in losses:
        collapse = COLLAPSES[loss.measure]
        is_allowed = (stated_for(loss) or 0) >= collapse
        if loss.can_collapse and not is_allowed and loss.value >= collapse and loss.bound > collapse / 4:
            found.setdefault(loss.output, loss)
    return list(found.values())


def _below_threshold(scores: Scores, flag: str, limit: float) -> str | None:
    """A limit that the data cannot test is bad input, so that it never passes by default."""
    result = scores.evaluation
    name, score, reference = (
        ("accuracy", result.accuracy, result.float_accuracy)
        if result.auc is None
        else ("ROC AUC", result.auc, result.float_auc)
    )
    worst = max((it for it in scores.losses if it.measure != "drop"), key=lambda it: it.value)
    what, value = {
        "--min-accuracy": (name, score),
        "--min-agreement": ("agreement", result.agreement),
        "--max-drop": (f"drop in {name}", None if score is None or reference is None else reference - score),
        "--max-error": (reasons.subject(worst, result).removeprefix("the "), worst.value),
    }[flag]
    if value is None:
        needs = (
            "a classifier" if flag == "--min-agreement" else "labelled data for a classifier or autoencoder"
        )
        raise InputError(f"{flag} needs {needs}, and {result.data} gives no {what}. Use --max-error instead.")
    excess = limit - value if flag.startswith("--min") else value - limit
    unit = " points" if flag == "--max-drop" else "%"
    return (
        f"The {what} is {100 * value:.2f}{unit}, and {flag} is {100 * limit:g}{unit}."
        if excess > 1e-9
        else None
    )
