"""The quantizers side by side: their designs, and what each does to a model."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from crumbc.compiler.data import DataSource
from crumbc.compiler.errors import InputError
from crumbc.compiler.parallel import parallel_map
from crumbc.compiler.quantizers import Design, check_request, default_bits, make_design, quantizer_names
from crumbc.compiler.quantizers.coding import code_pools
from crumbc.compiler.quantizers.design import UNIT_LAPLACIAN
from crumbc.compiler.quantizers.distributions import Laplacian, Sample
from crumbc.compiler.quantizers.registry import CODEBOOK, quantizer_of
from crumbc.compiler.quantizers.settings import canonical
from crumbc.compiler.spec import Rule, SpecSource, load_spec
from crumbc.sim.studies.drawing import mark_float, panels, short
from crumbc.sim.studies.result import Column, Plot, Row, Study, Table
from crumbc.sim.studies.subject import Subject, share_inside

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Case: TypeAlias = tuple[Rule, int]

_MISMATCH_DB = np.linspace(-30, 30, 121)
_MOST_HISTOGRAMS = 23
_NAME_AND_BITS = [Column("quantizer", "quantizer"), Column("bits", "bits", "d")]


def study_quantizers(
    model: Any = None,
    data: DataSource | None = None,
    spec: SpecSource = None,
    quantizers: Sequence[str] = (),
    bits: Sequence[int] = (),
    calib: DataSource | None = None,
) -> Study:
    """By default, the spec's quantizer and width, or else every quantizer at 2 and 3 bits."""
    spec = load_spec(spec)
    if model is None and (data is not None or calib is not None):
        raise InputError("data is for scoring a model: name one, or leave the data out")
    cases = _cases(spec.defaults, quantizers, bits, model is not None)
    subject = None if model is None else Subject.load(model, spec, data, calib)
    weights = None
    if subject:
        weights = Sample(np.concatenate([pool.sample.values for pool in subject.pools(*cases[0])]))
    results = parallel_map(partial(_examine, subject, weights), cases, "Quantizers")
    designs, rows = [design for design, _ in results], [row for _, row in results]
    tables = {"designs": _design_table(cases, designs)}
    plots: dict[str, Plot] = {
        "transfer": partial(_plot_transfer, tables["designs"]),
        "mismatch": partial(_plot_mismatch, tables["designs"]),
    }
    facts: Row = {"mismatch_db": _MISMATCH_DB.tolist()}
    summary = []
    if subject and weights:
        columns = [
            *_NAME_AND_BITS,
            Column("sqnr", "experimental SQNR", ".2f"),
            Column("inside", "inside", ".2%"),
        ]
        tables["model"] = Table("On the model", columns, rows)
        plots["weights"] = partial(_plot_weights, subject, weights)
        if subject.data is not None:
            columns.append(subject.column())
            plots["scores"] = partial(_plot_scores, tables["model"], subject)
            facts, summary = facts | subject.facts(), [subject.describe()]
    return Study("quantizers", tables, plots, facts, summary)


def _cases(defaults: Rule, names: Sequence[str], widths: Sequence[float], has_model: bool) -> list[Case]:
    """Every quantizer at each of the widths that it is defined for. One that was named must have some."""
    named = [canonical(name) for name in names] or ([] if defaults.is_auto else [quantizer_of(defaults).name])
    widths = list(dict.fromkeys(widths or filter(None, [defaults.bits])))
    if not all(width in range(1, 9) for width in widths):
        raise InputError("a quantizer's width is a whole number of bits from 1 to 8")
    cases = []
    for name in named or [name for name in quantizer_names() if name != CODEBOOK]:
        settings = defaults.model_copy(update={"quantizer": name})
        quantizer = quantizer_of(settings)
        wanted = widths or ([default_bits(settings)] if name == CODEBOOK else [2, 3])
        defined = [width for width in wanted if width in quantizer.widths]
        for width in (defined or wanted) if named else ():
            check_request(settings, width)
        if named or has_model or not quantizer.is_fitted:
            cases += [(settings, int(width)) for width in defined]
    return cases


def _examine(subject: Subject | None, weights: Sample | None, case: Case) -> tuple[Design, Row]:
    """The design for all the normalised weights together, and what the layers' own designs do."""
    settings, bits = case
    if subject is None:
        return make_design(settings, bits), {}
    designs = subject.designs(settings, bits)
    coded = code_pools(designs.items())
    row = {
        "quantizer": settings.quantizer,
        "bits": bits,
        "sqnr": subject.sqnr(coded),
        "inside": share_inside(designs) if quantizer_of(settings).has_support else None,
        "score": None if subject.data is None else subject.score(coded),
        "supports": {name: it.support for name, it in coded.items()},
    }
    if len(designs) == 1 or settings.support == "accuracy":
        return designs[max(designs, key=lambda pool: len(pool.sample.values))], row
    return make_design(settings, bits, weights), row


def _design_table(cases: list[Case], designs: list[Design]) -> Table:
    rows = [
        {
            "quantizer": settings.quantizer,
            "bits": bits,
            "support": design.support if np.isfinite(design.support) else None,
            "sqnr": design.sqnr(),
            "thresholds": design.thresholds.tolist(),
            "levels": design.levels.tolist(),
            "positive_thresholds": design.thresholds[design.thresholds > 0].tolist(),
            "positive_levels": design.levels[design.levels > 0].tolist(),
            "sqnr_by_mismatch": [design.sqnr(Laplacian(10 ** (db / 20))) for db in _MISMATCH_DB],
            **design.notes,
        }
        for (settings, bits), design in zip(cases, designs, strict=True)
    ]
    columns = [
        *_NAME_AND_BITS,
        Column("support", "support", ".4f"),
        Column("sqnr", "theoretical SQNR", ".4f"),
        Column("positive_thresholds", "thresholds above 0", ".3f"),
        Column("positive_levels", "levels above 0", ".3f"),
    ]
    return Table("Designs, in standard deviations", columns, rows)


def _distinct(table: Table, key: str) -> list[Any]:
    return list(dict.fromkeys(table.values(key)))


def _plot_transfer(designs: Table, figure: "Figure") -> None:
    names = _distinct(designs, "quantizer")
    for axes, name in zip(panels(figure, len(names)), names, strict=True):
        rows = [row for row in designs.rows if row["quantizer"] == name]
        reach = 1.25 * max(np.abs(row["levels"]).max() for row in rows)
        axes.plot([-reach, reach], [-reach, reach], color="grey", linewidth=0.6)
        for row in rows:
            edges = [-reach, *row["thresholds"], reach]
            axes.stairs(row["levels"], edges, baseline=None, linewidth=1.3, label=f"{row['bits']} bits")
        axes.set_title(name)
        axes.legend(loc="upper left")
    figure.supxlabel("input, in standard deviations")
    figure.supylabel("output")


def _plot_mismatch(designs: Table, figure: "Figure") -> None:
    widths, names, lines = _distinct(designs, "bits"), _distinct(designs, "quantizer"), {}
    for axes, bits in zip(panels(figure, len(widths), 3, (4.8, 3.8)), widths, strict=True):
        for row in designs.rows:
            if row["bits"] == bits:
                index = names.index(row["quantizer"])
                style = f"C{index % 10}" + ("-", "--", ":")[index // 10 % 3]
                (lines[row["quantizer"]],) = axes.plot(_MISMATCH_DB, row["sqnr_by_mismatch"], style)
        top = max(map(max, designs.values("sqnr_by_mismatch", bits=bits)))
        axes.set(title=f"{bits} bits", xlabel="true variance over the designed one, dB", ylabel="SQNR, dB")
        axes.set_ylim(-5, top + 2)
    figure.legend(list(lines.values()), list(lines), loc="outside right center")


def _plot_weights(subject: Subject, weights: Sample, figure: "Figure") -> None:
    largest = sorted(subject.layers, key=lambda name: -subject.layers[name].weights.size)[:_MOST_HISTOGRAMS]
    shown = [("all layers, as normalised", weights.values)]
    shown += [(name, op.weights.ravel()) for name, op in subject.layers.items() if name in largest]
    x = np.linspace(-5, 5, 401)
    for axes, (name, values) in zip(panels(figure, len(shown)), shown, strict=True):
        bins = int(np.clip(len(values) ** 0.5, 15, 100))
        counts, edges = np.histogram((values - values.mean()) / (values.std() or 1), bins, (-5, 5))
        axes.stairs(counts / len(values) / np.diff(edges), edges, fill=True, alpha=0.6, label="weights")
        axes.plot(x, UNIT_LAPLACIAN.density(x), color="C1", label="Laplacian")
        axes.set_title(short(name))
    figure.axes[0].legend(loc="upper left", fontsize="small")
    figure.supxlabel("weight, in standard deviations")
    figure.supylabel("density")


def _plot_scores(table: Table, subject: Subject, figure: "Figure") -> None:
    axes, names = figure.subplots(), _distinct(table, "quantizer")
    for bits in _distinct(table, "bits"):
        places = [names.index(name) for name in table.values("quantizer", bits=bits)]
        axes.plot(100 * np.array(table.values("score", bits=bits)), places, "o", label=f"{bits} bits")
    mark_float(axes, subject.float_score, upright=True)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=f"{subject.metric}, %", ylim=(len(names) - 0.5, -0.5))
    figure.legend(loc="outside right center")
