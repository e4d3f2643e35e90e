"""What every study gives, and writing it to a folder."""

import io
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from crumbc.compiler.errors import InputError
from crumbc.sim.folder import write_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row: TypeAlias = dict[str, Any]
Plot: TypeAlias = Callable[["Figure"], None]
PlotFormat: TypeAlias = Literal["png", "svg"]

_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "savefig.dpi": 130,
    "svg.hashsalt": "crumb",  # the same study gives the same file
    "text.parse_math": False,  # names of layers and classes stay text
}


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    style: str = ""
    """A format specification. A list is shown item by item, and None is blank."""

    def cell(self, row: Row) -> str:
        value = row.get(self.key)
        if isinstance(value, list):
            shown = [format(item, self.style) for item in value]
            return " ".join(shown if len(shown) <= 4 else [*shown[:2], "...", shown[-1]])
        return "" if value is None else format(value, self.style)


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[Column]
    rows: list[Row]
    """They may hold more than the columns show. The JSON has all of it."""

    @property
    def text_columns(self) -> int:
        """How many columns of text come before the figures."""
        return next(index for index, column in enumerate(self.columns) if column.style)

    def values(self, key: str, **where: object) -> list[Any]:
        """One key of the rows that match."""
        return [row[key] for row in self.rows if all(row[k] == wanted for k, wanted in where.items())]


@dataclass(frozen=True)
class Study:
    name: str
    tables: dict[str, Table]
    plots: dict[str, Plot]
    facts: Row = field(default_factory=dict)
    """The rest of the JSON."""
    summary: list[str] = field(default_factory=list)
    files: dict[str, str | bytes] = field(default_factory=dict)
    """Further files to save, by file name."""
    ok: bool = True
    """False if a stated limit could not be met."""

    def to_json(self) -> Row:
        return {"study": self.name, **self.facts, **{key: table.rows for key, table in self.tables.items()}}

    def save(self, folder: str | os.PathLike[str], plots: PlotFormat = "png") -> list[Path]:
        """Writes the JSON, the plots and any other files, and gives their paths."""
        if plots not in ("png", "svg"):
            raise InputError(f"plots are png or svg, not {plots}")
        contents: dict[str, str | bytes] = {
            f"{self.name}.json": json.dumps(self.to_json(), indent=2) + "\n",
            **self.files,
        }
        contents |= {f"{self.name}-{key}.{plots}": _render(plot, plots) for key, plot in self.plots.items()}
        write_folder(Path(folder), f"study {self.name}", contents)
        return [Path(folder, name) for name in contents]


def _render(plot: Plot, kind: PlotFormat) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure, content = Figure(figsize=(7.5, 4.5)), io.BytesIO()
        plot(figure)
        figure.savefig(content, format=kind, metadata={"Date": None} if kind == "svg" else None)
    return content.getvalue()
