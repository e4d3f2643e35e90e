"""report.html: one page with no script and nothing to fetch."""

import jinja2

from crumbc.compiler.emit import Code
from crumbc.compiler.quantize import Quantized
from crumbc.compiler.version import __version__
from crumbc.sim.report import charts, phrases, scatter, tables
from crumbc.sim.report.results import Comparison, Report
from crumbc.targets import Target

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("crumbc.sim.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals |= {"say": phrases, "version": __version__}
_TEMPLATES.filters["at"] = lambda position: f"{position:.2f}%"


def report_page(report: Report, quantized: Quantized, code: Code, target: Target) -> str:
    return _TEMPLATES.get_template("report.html.j2").render(
        report=report,
        target=target,
        gauges=charts.gauges(report, target),
        boxes=charts.arena_boxes(code),
        layer_ticks=charts.layer_ticks(code),
        peaks=charts.layer_peaks(report),
        histograms=charts.histograms(quantized),
    )


def comparison_page(comparison: Comparison) -> str:
    return _TEMPLATES.get_template("comparison.html.j2").render(
        comparison=comparison,
        verdict=phrases.comparison_verdict(comparison),
        table=tables.comparison_table(comparison),
        caption=tables.comparison_caption(comparison),
        scatter=scatter.score_against_flash(comparison),
        frontier=tables.frontier_table(comparison),
        frontier_caption=tables.frontier_caption(comparison),
        plots={target: scatter.frontier_plots(choices) for target, choices in comparison.frontier.items()},
        remarks=phrases.comparison_remarks(comparison),
    )
