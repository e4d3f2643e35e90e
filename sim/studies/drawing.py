"""Pieces that the studies' plots share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from crumbc.compiler.numerics.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NUMBERED_CELLS = 12  # on a side of a heat map


def panels(
    figure: "Figure", count: int, across: int = 4, size: tuple[float, float] = (2.7, 2.2)
) -> list["Axes"]:
    """A grid of `count` axes of `size` inches, for which the figure is resized."""
    columns = min(count, across)
    rows = -(-count // columns)
    figure.set_size_inches(max(size[0] * columns, 5), size[1] * rows + 0.5)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def percent(fractions: Sequence[float]) -> Array:
    return 100 * np.array(fractions, np.float64)


def mark_float(axes: "Axes", score: float, upright: bool = False) -> None:
    line = axes.axvline if upright else axes.axhline
    line(100 * score, color="black", linestyle="--", linewidth=0.9, label="float")


def short(name: str, most: int = 28) -> str:
    """A layer's name, whose end says most."""
    return name if len(name) <= most else "\N{HORIZONTAL ELLIPSIS}" + name[1 - most :]


def heat_map(axes: "Axes", shares: Array, labels: Sequence[str]) -> None:
    """A square matrix of fractions, written in percent, with the same labels on both sides."""
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.grid(False)
    if len(labels) > _MOST_NUMBERED_CELLS:
        return
    axes.set_xticks(range(len(labels)), labels, rotation=45 if max(map(len, labels)) > 3 else 0)
    axes.set_yticks(range(len(labels)), labels)
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.55 else "black"
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour, size=8)
