"""The plots of the stream study."""

from typing import TYPE_CHECKING, Any

import numpy as np

from crumbc.sim.studies.drawing import heat_map, mark_float, panels
from crumbc.sim.studies.result import Row
from crumbc.sim.studies.subject import Subject

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_LOSS = 0.2


def plot_trade_off(
    streams: list[Row], best: list[Row], subject: Subject, limit: float, figure: "Figure"
) -> None:
    figure.set_size_inches(8, 5.5)
    axes = figure.subplots()
    unit = "window" if best[0]["bytes_per_second"] is None else "second"

    def draw(rows: list[Row], style: str, label: str, **looks: Any) -> None:
        if rows:
            sizes, scores = [row[f"bytes_per_{unit}"] for row in rows], [100 * row["score"] for row in rows]
            axes.plot(sizes, scores, style, label=label, **looks)

    for coding in dict.fromkeys(row["coding"] for row in streams):
        draw([row for row in streams if row["coding"] == coding], ".", f"coding: {coding}", alpha=0.45)
    draw([row for row in best if not row["adapted"]], "ko-", "the best", markersize=4, linewidth=1)
    draw([row for row in best if row["adapted"]], "mD", "with the model adapted", markersize=5)
    for row in best:
        if row["chosen"]:
            draw([row], "*", f"chosen: {row['stream']}", markersize=15, color="gold", markeredgecolor="black")
    top = 100 * subject.float_score
    mark_float(axes, subject.float_score)
    axes.axhspan(top - 100 * limit, top, color="grey", alpha=0.15, linewidth=0, label="the drop allowed")
    lowest = min(top - 100 * _SHOWN_LOSS, *(100 * row["score"] - 1 for row in best))
    axes.set(xscale="log", xlabel=f"bytes a {unit}", ylabel=f"{subject.metric}, %")
    axes.set_ylim(lowest, max(top, *(100 * row["score"] for row in streams + best)) + 1)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
    figure.legend(loc="outside lower center", ncols=3)


def plot_confusion(
    matrices: dict[str, list[list[int]]], names: tuple[str, ...] | None, figure: "Figure"
) -> None:
    for axes, (title, counts) in zip(
        panels(figure, len(matrices), size=(4.6, 4)), matrices.items(), strict=True
    ):
        shares = np.array(counts) / np.maximum(np.sum(counts, 1, keepdims=True), 1)
        heat_map(
            axes, shares, names if names and len(names) == len(counts) else list(map(str, range(len(counts))))
        )
        axes.set(title=title, xlabel="predicted", ylabel="true class; percent of each")
