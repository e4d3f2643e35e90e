"""What the terminal shows. Results go to standard output, and progress to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Lock

from rich import box
from rich.console import Console
from rich.table import Table

from crumbc.compiler.progress import listening

Column = tuple[str, ...]
"""A heading and its cells."""

_PIPE_WIDTH, _GAP, _FOLDED_TEXT = 1000, 2, 24


def console(stderr: bool = False) -> Console:
    """It prints text as it is. Into a pipe or a file, nothing is wrapped or cut."""
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """A name in a model file must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def say(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style, soft_wrap=True)


def show_lines(lines: Mapping[str, str]) -> None:
    width = max(map(len, lines))
    for label, text in lines.items():
        say(f"  {label:<{width}}  {text}")


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Figures follow the `text_columns` and are never cut. A narrow terminal gets them in several tables."""
    columns = list(zip(header, *([printable(cell) for cell in row] for row in rows), strict=True))
    out, text, figures = console(), columns[:text_columns], columns[text_columns:]
    is_narrow = sum(max(map(len, column)) + _GAP for column in columns) > out.width
    room = out.width - sum(min(max(map(len, column)), _FOLDED_TEXT) + _GAP for column in text)
    parts: list[list[Column]] = [[]]
    for column in figures:
        if parts[-1] and sum(_least_width(it) + _GAP for it in (*parts[-1], column)) > room + _GAP:
            parts.append([])
        parts[-1].append(column)
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for column in text:
            table.add_column(column[0], overflow="fold")
        for column in part:
            table.add_column(column[0], justify="right", width=_least_width(column) if is_narrow else None)
        for row in list(zip(*text, *part, strict=True))[1:]:
            table.add_row(*row)
        out.print(table, *([] if part is parts[-1] else [""]))


def _least_width(column: Column) -> int:
    """With its heading wrapped."""
    return max(map(len, [*column[0].split(), *column[1:]]), default=1)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draws the progress that the work inside reports, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
    )
    tasks: dict[str, TaskID] = {}
    lock = Lock()
    with Progress(*columns, console=console(stderr=True), transient=True) as bars:
        bars.add_task("Working", total=None)

        def update(label: str, done: int, total: int) -> None:
            with lock:
                if label not in tasks:
                    tasks[label] = bars.add_task(label.capitalize())
                bars.update(tasks[label], completed=done, total=total)
                if done == total:
                    bars.remove_task(tasks.pop(label))

        with listening(update):
            yield
