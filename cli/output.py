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

_PIPE_WIDTH = 1000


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
    """Figures follow the `text_columns` and are never cut; on a narrow terminal, text folds."""
    cells, out = [[printable(cell) for cell in row] for row in rows], console()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = list(zip(header, *cells, strict=True))
    is_narrow = sum(max(map(len, column)) + 2 for column in columns) > out.width
    for index, (name, *column) in enumerate(columns):
        if index < text_columns:
            table.add_column(name, overflow="fold")
        else:
            widest = max(map(len, [*name.split(), *column]))
            table.add_column(name, justify="right", width=widest if is_narrow else None)
    for row in cells:
        table.add_row(*row)
    out.print(table)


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
                    tasks[label] = bars.add_task(label)
                bars.update(tasks[label], completed=done, total=total)
                if done == total:
                    bars.remove_task(tasks.pop(label))

        with listening(update):
            yield
