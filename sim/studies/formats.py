"""Posit against fixed point: relative accuracy by width, and the fewest bits that lose under 1%."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from crumbc.compiler.data import DataSource
from crumbc.compiler.parallel import parallel_map
from crumbc.compiler.quantizers import Coded, QuantizerSettings
from crumbc.compiler.quantizers.builtin.formats import decode_posit
from crumbc.compiler.quantizers.coding import code_pools
from crumbc.compiler.spec import SpecSource, load_spec
from crumbc.sim.studies.drawing import percent
from crumbc.sim.studies.result import Column, Row, Study, Table
from crumbc.sim.studies.subject import Subject

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDTHS = {"posit": range(2, 17), "fixed-point": range(1, 17)}
_KEPT = 0.99


def study_formats(
    model: Any, data: DataSource, spec: SpecSource = None, calib: DataSource | None = None
) -> Study:
    """Unless the spec normalises them or sets a support, the weights are stored as they are, as published."""
    spec = load_spec(spec)
    subject = Subject.load(model, spec, data, calib)
    whole = subject.float_score or 1

    def measure(case: tuple[str, int]) -> Row:
        name, bits = case
        coded = _code(subject, spec.defaults.model_copy(update={"quantizer": name}), bits)
        score = subject.score(coded)
        return {
            "format": name,
            "bits": bits,
            "sqnr": subject.sqnr(coded),
            "score": score,
            "relative": score / whole,
        }

    columns = [
        Column("format", "format"),
        Column("bits", "bits", "d"),
        Column("sqnr", "SQNR, dB", ".2f"),
        subject.column(),
        Column("relative", "relative to float", ".2%"),
    ]
    cases = [(name, bits) for name, widths in _WIDTHS.items() for bits in widths]
    table = Table("Posit and fixed-point weights", columns, parallel_map(measure, cases, "Trying widths"))
    fewest = {name: _fewest_bits(table, name) for name in _WIDTHS}
    verdict = ", ".join(f"{name} {bits or 'more than 16'}" for name, bits in fewest.items())
    summary = [subject.describe(), f"Fewest bits for under 1% loss: {verdict}."]
    plot = partial(_plot, table, fewest, subject.metric)
    return Study(
        "formats", {"widths": table}, {"relative": plot}, {"fewest_bits": fewest} | subject.facts(), summary
    )


def _code(subject: Subject, settings: QuantizerSettings, bits: int) -> dict[str, Coded]:
    if settings.support or settings.normalisation not in (None, "none"):
        return subject.code(settings, bits)
    # A layer with weights beyond the format's reach moves its binary point, so that none is clipped.
    reach = decode_posit(2 ** (bits - 1) - 1, bits, settings.es or 0) if settings.quantizer == "posit" else 1
    pools = subject.pools(settings.model_copy(update={"normalisation": "none"}), bits)
    largest = [max(np.abs(pool.sample.values[[0, -1]]).max(), reach) for pool in pools]
    supports = (2 ** np.ceil(np.log2(largest))).tolist()
    return code_pools((pool, pool.design(support)) for pool, support in zip(pools, supports, strict=True))


def _fewest_bits(table: Table, name: str) -> int | None:
    """From here on every width is good enough, so a lucky narrow one does not count."""
    failing = [row["bits"] for row in table.rows if row["format"] == name and row["relative"] <= _KEPT]
    fewest = max(failing, default=_WIDTHS[name].start - 1) + 1
    return fewest if fewest in _WIDTHS[name] else None


def _plot(table: Table, fewest: dict[str, int | None], metric: str, figure: "Figure") -> None:
    axes = figure.subplots()
    for index, (name, bits) in enumerate(fewest.items()):
        label = f"{name}: under 1% loss from {bits} bits" if bits else name
        relative = percent(table.values("relative", format=name))
        axes.plot(table.values("bits", format=name), relative, "o-", markersize=4, label=label)
        if bits:
            axes.axvline(bits, color=f"C{index}", linestyle=":", linewidth=1)
    axes.axhline(100 * _KEPT, color="black", linestyle="--", linewidth=0.9, label="99%")
    axes.set(title=table.title, xlabel="bits", ylabel=f"{metric} relative to float, %", xticks=range(1, 17))
    axes.legend(loc="lower right")
