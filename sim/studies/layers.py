"""Which layers matter: each one's SQNR, and the accuracy when it alone is quantized or alone left float."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from crumbc.compiler.data import DataSource
from crumbc.compiler.parallel import parallel_map
from crumbc.compiler.quantizers.registry import quantizer_of
from crumbc.compiler.spec import SpecSource, load_spec
from crumbc.sim.studies.drawing import mark_float, percent, short
from crumbc.sim.studies.result import Column, Row, Study, Table
from crumbc.sim.studies.subject import Subject, named_quantizer

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def study_layers(
    model: Any, data: DataSource, spec: SpecSource = None, calib: DataSource | None = None
) -> Study:
    spec = load_spec(spec)
    settings, bits = named_quantizer(spec)
    subject = Subject.load(model, spec, data, calib)
    coded = subject.code(settings, bits)
    total = sum(op.weights.size for op in subject.layers.values())

    def examine(name: str) -> Row:
        alone, count = {name: coded[name]}, subject.layers[name].weights.size
        return {
            "layer": name,
            "weights": count,
            "support": coded[name].support,
            "sqnr": subject.sqnr(alone),
            "alone_quantized": subject.score(alone),
            "alone_float": subject.score({other: it for other, it in coded.items() if other != name}),
            "mean_bits_alone_float": bits + (32 - bits) * count / total,
        }

    columns = [
        Column("layer", "layer"),
        Column("weights", "weights", ","),
        Column("support", "support", ".2f"),
        Column("sqnr", "SQNR, dB", ".2f"),
        Column("alone_quantized", "alone quantized", ".2%"),
        Column("alone_float", "alone float", ".2%"),
        Column("mean_bits_alone_float", "mean bits then", ".2f"),
    ]
    name, everything = quantizer_of(settings).name, subject.score(coded)
    table = Table(
        f"{name} at {bits} bits: {subject.metric} by layer", columns, parallel_map(examine, coded, "Layers")
    )
    facts = {"quantizer": name, "bits": bits, "all_quantized": everything} | subject.facts()
    summary = [subject.describe(), f"With every layer quantized it is {everything:.2%}."]
    return Study(
        "layers", {"layers": table}, {"each": partial(_plot, table, subject, everything)}, facts, summary
    )


def _plot(table: Table, subject: Subject, everything: float, figure: "Figure") -> None:
    places = np.arange(len(table.rows))
    figure.set_size_inches(9, 2 + 0.25 * len(places))
    figure.suptitle(table.title)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=(1, 2))
    left.barh(places, table.values("sqnr"), height=0.6, color="grey")
    left.set_yticks(places, [short(name) for name in table.values("layer")])
    left.set(xlabel="SQNR, dB", ylim=(len(places) - 0.5, -0.5))
    right.plot(percent(table.values("alone_quantized")), places, "o", label="alone quantized")
    right.plot(percent(table.values("alone_float")), places, "D", label="alone left float")
    mark_float(right, subject.float_score, upright=True)
    right.axvline(100 * everything, color="C3", linestyle=":", label="all quantized")
    right.set(xlabel=f"{subject.metric}, %")
    figure.legend(loc="outside lower center", ncols=4)
