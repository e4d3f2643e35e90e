"""The options that `compile` and `compare` share, and reading values as people type them."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypeAlias, TypedDict

from crumbc.compiler.data import DataSource
from crumbc.compiler.errors import InputError
from crumbc.compiler.spec import SpecSource
from crumbc.targets import Target, TargetError, load_target, parse_size

PathArgument: TypeAlias = str | PathLike[str]
TargetArgument: TypeAlias = PathArgument | Target


class Options(TypedDict, total=False):
    """Each is the command's flag of the same name; see docs/command.md."""

    name: str
    calib: DataSource | None
    test: DataSource | None
    classes: Sequence[str] | None
    input_scale: float | str | None
    input_shape: Sequence[int] | Mapping[str, Sequence[int]] | None
    input_range: tuple[float, float] | None
    state: Mapping[str, str] | None
    spec: SpecSource
    quantizer: str | None
    effort: str | None
    seed: int | None
    max_drop: float | None
    max_error: float | str | None
    flash: int | str | None
    ram: int | str | None
    cc: PathArgument | None


def read_target(target: TargetArgument) -> Target:
    try:
        return load_target(target)
    except TargetError as error:
        is_name = not str(target).lower().endswith(".toml")
        raise InputError(f"{error}{' (`crumbc targets` lists the targets)' * is_name}") from None


def read_size(size: int | str | None, flag: str) -> int | None:
    try:
        count = None if size is None else parse_size(size)
    except TargetError as error:
        raise InputError(f"{flag}: {error}") from None
    if count == 0:
        raise InputError(f"{flag} must be more than 0 bytes")
    return count


def read_points(points: float | None, flag: str) -> float | None:
    """Percentage points as a fraction."""
    if points is not None and not 0 <= points <= 100:
        raise InputError(f"{flag} is in percentage points, from 0 to 100, and cannot be {points:g}")
    return None if points is None else points / 100


def read_fraction(value: float | str | None, flag: str) -> float | None:
    """From `0.9` or `90%`. A bare number above 1 can only be a percentage."""
    if value is None:
        return None
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = -1
    # An error may well be larger than a spread, and then its sign says that it is no slip.
    if not 0 <= number <= (1e12 if flag == "--max-error" and text.endswith("%") else 100):
        raise InputError(
            f"{flag} cannot be {text!r}: give a percentage such as 5% or a fraction such as 0.05"
        )
    return number / 100 if text.endswith("%") or number > 1 else number
