"""Both SQNRs and the accuracy against the support. Their optima differ."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from crumbc.compiler.data import DataSource
from crumbc.compiler.errors import InputError
from crumbc.compiler.parallel import parallel_map
from crumbc.compiler.quantizers import make_design
from crumbc.compiler.quantizers.coding import code_pools
from crumbc.compiler.quantizers.registry import quantizer_of
from crumbc.compiler.spec import SpecSource, load_spec
from crumbc.sim.studies.drawing import mark_float, percent
from crumbc.sim.studies.result import Column, Row, Study, Table
from crumbc.sim.studies.subject import Subject, named_quantizer, share_inside

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 1000


def study_support(
    model: Any,
    data: DataSource,
    spec: SpecSource = None,
    points: int = 50,
    span: tuple[float, float] | None = None,
) -> Study:
    """Sweeps one support for all layers over `span`, in standard deviations."""
    spec = load_spec(spec)
    settings, bits = named_quantizer(spec)
    quantizer = quantizer_of(settings)
    if not quantizer.has_support:
        raise InputError(f"{quantizer.name} has no support to vary. Study another, such as uniform or msptq.")
    if not 2 <= points <= MOST_POINTS:
        raise InputError(f"a support study takes 2 to {MOST_POINTS} points, not {points}")
    if span and not 0 < span[0] < span[1] <= 1000:
        raise InputError("the span is two supports, the smaller first, above 0 and up to 1000")
    subject = Subject.load(model, spec, data)
    pools = subject.pools(settings, bits)
    if span is None:
        theoretical = settings.model_copy(update={"support": "theoretical-sqnr"})
        best = make_design(theoretical, bits, pools[0].sample).support
        best *= max(pool.sample.power for pool in pools) ** 0.5 or 1
        span = (0.25 * best, 3.25 * best)

    def point(support: float) -> Row:
        designs = {pool: pool.design(support) for pool in pools}
        coded = code_pools(designs.items())
        return {
            "support": support,
            "theoretical_sqnr": designs[pools[0]].sqnr(),
            "experimental_sqnr": subject.sqnr(coded),
            "inside": share_inside(designs),
            "score": subject.score(coded),
        }

    columns = [
        Column("support", "support", ".4f"),
        Column("theoretical_sqnr", "theoretical SQNR", ".2f"),
        Column("experimental_sqnr", "experimental SQNR", ".2f"),
        Column("inside", "inside", ".2%"),
        subject.column(),
    ]
    title = f"{quantizer.name} at {bits} bits"
    curve = Table(title, columns, parallel_map(point, np.linspace(*span, points).tolist(), "Trying supports"))
    judged = (columns[1], columns[2], columns[4])
    best_rows = [{"best": it.heading} | curve.rows[np.argmax(curve.values(it.key))] for it in judged]
    optima = Table("The three optima", [Column("best", "best"), *columns], best_rows)
    facts = {"quantizer": quantizer.name, "bits": bits} | subject.facts()
    plots = {"curves": partial(_plot, curve, optima, subject)}
    return Study("support", {"points": curve, "optima": optima}, dict(plots), facts, [subject.describe()])


def _plot(curve: Table, optima: Table, subject: Subject, figure: "Figure") -> None:
    figure.set_size_inches(7.5, 6)
    upper, lower = figure.subplots(2, sharex=True)
    supports = curve.values("support")
    upper.plot(supports, curve.values("theoretical_sqnr"), color="C0", label="theoretical")
    upper.plot(supports, curve.values("experimental_sqnr"), color="C1", label="experimental")
    upper.set(title=curve.title, ylabel="SQNR, dB")
    scores = percent(curve.values("score"))
    lower.plot(supports, scores, color="C2")
    # A collapse at the narrowest supports would flatten the part that matters.
    top = max(scores.max(), 100 * subject.float_score)
    depth = max(min(top - scores.min(), 2 * (top - np.percentile(scores, 25))), 0.1)
    lower.set_ylim(top - 1.05 * depth, top + 0.05 * depth)
    lower.set(xlabel="support, in standard deviations", ylabel=f"{subject.metric}, %")
    mark_float(lower, subject.float_score)
    marks = [(upper, "theoretical_sqnr", 1), (upper, "experimental_sqnr", 1), (lower, "score", 100)]
    for index, (row, (axes, key, unit)) in enumerate(zip(optima.rows, marks, strict=True)):
        label = f"best {row['best']}: {row['support']:.2f}"
        axes.plot(row["support"], unit * row[key], "o", color=f"C{index}", label=label)
        for each in (upper, lower):
            each.axvline(row["support"], color=f"C{index}", linestyle=":", linewidth=1)
    upper.legend()
    lower.legend()
