"""Reads CSV as spreadsheets and people write it: one sample a row, with or without a header and labels."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import numpy as np

from crumbc.compiler.data.head import Head, estimates
from crumbc.compiler.data.labels import LABEL_NAMES
from crumbc.compiler.data.spool import Spool
from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import Series

MAX_BYTES = 200_000_000

_LONGEST_LINE = 4_000_000
_SEPARATORS = "\t;|, "  # a comma comes late, since it may be the decimal mark
_INDEX_NAMES = ("", "#", "id", "index", "unnamed: 0")
_PREVIEW_ROWS, _TRIED_ROWS = 50, 256
_TARGET = re.compile(r"(y|label|target|output)[ _.-]?\d+|(label|target)[ _.-].+")
_CLOCK_NAME = re.compile(
    r"(.*[\W_])?((date|time)+(stamp)?|elapsed|epoch|millis|micros|ticks?|seconds|secs?)([\W_].*)?"
    r"|(ts?|[mu]?s|packet|sample)( ?[(\[].*|_[mun]?s)?"
)
_CLOCK = re.compile(r"\d+:\d\d|\d+[-/.]\d+[-/.]\d")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " "})

Row = tuple[int, list[str]]
"""A line's number and its cells."""


@dataclass(frozen=True)
class _Layout:
    separator: str
    first_line: int
    width: int
    header: list[str] | None


def read_table(path: Path, size: int | None, head: Head, scale: float) -> dict[str, Series]:
    """`size` is the number of values in a sample, if known, and `scale` is the input scale."""
    with _table(path) as layout:
        return _split_columns(path, layout, size, head, scale)


def read_recording(path: Path, widths: Collection[int]) -> dict[str, Series]:
    """A sensor's log with one of these numbers of values in a row. `clocks` names its columns of time."""
    with _table(path) as layout:
        names, (_, cells) = layout.header or [], next(_data_rows(path, layout))
        columns = [at for at in range(layout.width) if not names or names[at] not in LABEL_NAMES[1:]]
        if names and names[0] in _INDEX_NAMES:
            columns.remove(0)
        clocks = [at for at in columns if _CLOCK.match(cells[at])]
        for at in columns:  # only while there are too many, since `t` may be a temperature
            is_spare = len(columns) - len(clocks) not in widths
            if is_spare and at not in clocks and names and _CLOCK_NAME.fullmatch(names[at]):
                clocks.append(at)
        for line, row in _data_rows(path, layout) if clocks else ():
            if odd := [row[at] for at in clocks if row[at].isalpha()]:  # as a row of totals has
                raise InputError(
                    f"{path}, line {line}: {odd[0]!r} is not a time. Correct it or remove the row."
                )
        shown = [repr(names[at]) if names else str(at + 1) for at in clocks]
        kept = [at for at in columns if at not in clocks]
        return _read_columns(path, layout, kept, []) | {"clocks": np.array(shown)}


@contextmanager
def _table(path: Path) -> Iterator[_Layout]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for CSV. Save it as an .npz.")
    try:
        yield _find_layout(path)
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV text in UTF-8 ({error}). Save it as CSV UTF-8.") from error


def _rows(path: Path, separator: str) -> Iterator[Row]:
    """The rows that hold anything, without the empty cells at their ends."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = (_plain(path, line) for line in iter(partial(file.readline, _LONGEST_LINE), ""))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells


def _plain(path: Path, line: str) -> str:
    if len(line) == _LONGEST_LINE:
        raise InputError(
            f"{path} has a line over the limit of {_LONGEST_LINE:,} letters. Save it as an .npz."
        )
    return line if line.isascii() else line.translate(_TYPOGRAPHY)


def _numbers_in(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _find_layout(path: Path) -> _Layout:
    previews = {mark: list(islice(_rows(path, mark), _PREVIEW_ROWS)) for mark in _SEPARATORS}

    def merit(mark: str) -> tuple[float, bool]:
        cells = max((cells for _, cells in previews[mark][-3:]), key=_numbers_in, default=[])
        numbers = _numbers_in(cells)  # under the right separator a row is all numbers, but for a label
        return min((numbers + 1) / len(cells), 1) if numbers else 0, len(cells) > 1

    separator = max(_SEPARATORS, key=merit)
    rows = previews[separator]
    data = [row for row in rows if 2 * _numbers_in(row[1]) >= len(row[1]) and not _COMMENT.match(row[1][0])]
    if not data:
        raise InputError(f"{path} has no rows of numbers. It needs one sample in each row.")
    width = int(np.bincount([len(cells) for _, cells in data]).argmax())
    first = next(row for row in data if 2 * len(row[1]) > width)
    is_headed = any(line < first[0] and len(cells) == width for line, cells in rows)
    if not is_headed and first is not data[-1] and _is_numbered_header(path, first, data[-1]):
        first = data[data.index(first) + 1]
    above = [[cell.lstrip("# ").lower() for cell in cells] for line, cells in rows if line < first[0]]
    # A header that is wider than the rows shows that their last columns are empty.
    headers = [it for it in above if len(it) == width or (len(it) > width and "label" in it)]
    header = headers[-1] if headers else None
    return _Layout(separator, first[0], len(header) if header else width, header)


def _is_numbered_header(path: Path, row: Row, later: Row) -> bool:
    """Like `0,1,2,label`, which pandas writes for columns that have no names."""
    line, cells = row
    numbered = [cell for cell in cells if cell.lower() not in (*LABEL_NAMES, *_INDEX_NAMES)]
    if numbered != [str(index) for index in range(len(numbered))]:
        return False
    if len(numbered) < len(cells):
        return True
    if len(cells) <= 3:  # too short to be more than chance
        return False
    if all(cell.lstrip("-").isdecimal() for cell in later[1]):
        raise InputError(
            f"{path}, line {line}: 0, 1, 2, ... could be a header or a sample. "
            "Remove it if it is a header, or put a header of names above it."
        )
    return True


def _data_rows(path: Path, layout: _Layout) -> Iterator[Row]:
    for line, cells in _rows(path, layout.separator):
        if line < layout.first_line or _COMMENT.match(cells[0]):
            continue
        if not _NUMBER.fullmatch(cells[len(cells) // 2]) and [c.lower() for c in cells] == layout.header:
            continue  # files that were joined repeat their header
        if len(cells) != layout.width:
            raise InputError(
                f"{path}, line {line}: {len(cells)} values, where there should be {layout.width}. "
                "Complete the row or remove it."
            )
        yield line, cells


def _split_columns(
    path: Path, layout: _Layout, size: int | None, head: Head, scale: float
) -> dict[str, Series]:
    names = layout.header or []
    truth = [index for index, name in enumerate(names) if name in LABEL_NAMES[1:]][:1]
    if not truth and size and layout.width > size:
        truth = [index for index, name in enumerate(names) if _TARGET.fullmatch(name)]
        truth = truth if len(truth) == head.size else []
    columns = [index for index in range(layout.width) if index not in truth]
    if names and len(columns) != size and names[0] in _INDEX_NAMES:
        columns.remove(0)
    if size and not truth and (spare := len(columns) - size) > 0:
        if spare == head.size and head.may_regress:
            truth = _estimated_columns(path, layout, columns, head, scale)
        if spare == 1 and not truth:
            truth = [_label_column(path, layout, columns, head.classes)]
        columns = [index for index in columns if index not in truth]
    if size not in (None, len(columns)):
        raise InputError(
            f"{path} has {len(columns)} values in a row and the model takes {size}. Put one sample in each "
            "row, with any class in a column headed 'label', or targets in 'target_1', 'target_2' and so on."
        )
    return _read_columns(path, layout, columns, truth)


def _read_columns(path: Path, layout: _Layout, columns: list[int], truth: list[int]) -> dict[str, Series]:
    samples, labels = Spool((len(columns),), np.float64), []
    targets = Spool((len(truth),), np.float64)
    marks = _DecimalMarks(path)
    for line, cells in _data_rows(path, layout):
        samples.write(marks.parse(line, [cells[index] for index in columns]).tobytes())
        if len(truth) == 1:
            labels.append(cells[truth[0]])
        elif truth:
            targets.write(marks.parse(line, [cells[index] for index in truth]).tobytes())
    marks.check()
    return {"x": samples, "y": _labels(path, labels) if labels else targets} if truth else {"x": samples}


def _estimated_columns(
    path: Path, layout: _Layout, columns: list[int], head: Head, scale: float
) -> list[int]:
    """The first or the last columns, if the model estimates only those from the rest."""
    assert head.graph is not None and head.size
    rows = [[cells[at] for at in columns] for _, cells in islice(_data_rows(path, layout), _TRIED_ROWS)]
    if (head.size == 1 and _names_y(layout)) or any(_numbers_in(row) < len(row) for row in rows):
        return []
    table = np.char.replace(rows, ",", ".").astype(np.float64)
    fitting = []
    for end in slice(head.size), slice(-head.size, None):
        inputs = dict.fromkeys(head.graph.inputs, (np.delete(table, end, 1) * scale).astype(np.float32))
        if np.isfinite(table).all() and estimates(head.outputs(inputs, np.arange(len(table))), table[:, end]):
            fitting.append(columns[end])
    return fitting[0] if len(fitting) == 1 else []


def _names_y(layout: _Layout) -> bool:
    """As the labels, and not as an axis."""
    return bool(layout.header and layout.header.count("y") == 1 and "z" not in layout.header)


def _labels(path: Path, cells: list[str]) -> Array:
    numeric = _numbers_in(cells)
    if "" in cells or len(cells) / 2 < numeric < len(cells):
        odd = "" if "" in cells else next(cell for cell in cells if not _NUMBER.fullmatch(cell))
        raise InputError(f"{path}: sample {cells.index(odd)}, counting from 0, has {odd!r} for its label")
    if numeric == len(cells):
        return np.array([float(cell.replace(",", ".")) for cell in cells])
    names = [normalize("NFKC", cell) for cell in cells]
    # Each name takes its commonest spelling, since a stray capital would change the classes' order.
    spellings = {name.casefold(): name for name, _ in reversed(Counter(names).most_common())}
    return np.array([spellings[name.casefold()] for name in names])


def _label_column(path: Path, layout: _Layout, columns: list[int], classes: int | None) -> int:
    """Which of the outer columns holds the labels, when no header says 'label'."""
    if layout.header and _names_y(layout):
        return layout.header.index("y")
    ends = (columns[0], columns[-1])
    rows = [[cells[end] for end in ends] for _, cells in _data_rows(path, layout)]

    def could_be_labels(cells: set[str]) -> bool:
        if not _numbers_in(list(cells)):
            return True
        numbers = {float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)}
        is_pair = classes == 2 and numbers in ({-1, 1}, {1, 2})
        return is_pair or (len(numbers) > 1 and numbers <= set(range(classes or 2)))

    likely = [
        end for end, cells in zip(ends, zip(*rows, strict=True), strict=True) if could_be_labels(set(cells))
    ]
    if len(likely) != 1:
        raise InputError(
            f"{path} has one more column than the model takes, and which one is not an input cannot be "
            "told. Add a header row that names it 'label' or 'target', or remove it."
        )
    return likely[0]


class _DecimalMarks:
    """Parses numbers with a decimal point or comma, and refuses a file whose marks could group thousands."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first: dict[str, tuple[int, str]] = {}
        self._comma_is_decimal = False

    def parse(self, line: int, cells: list[str]) -> Array:
        text = "".join(cells)
        for mark in ".,":
            if mark in text and mark not in self._first:
                self._first[mark] = line, next(cell for cell in cells if mark in cell)
        plain = cells
        if "," in text:
            self._comma_is_decimal |= any("," in cell and not _GROUPED.fullmatch(cell) for cell in cells)
            plain = [cell.replace(",", ".") for cell in cells]
        try:
            return np.array(plain, np.float64)
        except ValueError:
            odd = next(cell for cell in cells if not _NUMBER.fullmatch(cell))
            fault = f"{odd!r} is not a plain number" if odd else "a value is missing"
            raise InputError(f"{self._path}, line {line}: {fault}. Correct it or remove the row.") from None

    def check(self) -> None:
        if "," in self._first and ("." in self._first or not self._comma_is_decimal):
            line, cell = self._first[","]
            raise InputError(
                f"{self._path}, line {line}: the comma in {cell!r} could mark decimals or thousands. "
                "Save the numbers with one decimal mark and no thousands separator."
            )
