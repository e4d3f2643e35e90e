"""Reads TOML files of settings, as people type them, into validated models."""

import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from crumbc.compiler.errors import InputError

M = TypeVar("M", bound=BaseModel)

_MOST_BYTES = 1 << 22
_TABLES_OF_NAMES = ("layers", "input_shape")  # their keys are the user's own names, and keep their spelling


def load_settings(
    model: type[M], source: M | Mapping[str, Any] | str | PathLike[str] | None, called: str = "the spec"
) -> M:
    """From a TOML file or a dict of the same keys. Messages about a dict call it `called`."""
    if isinstance(source, model):
        return source
    if not isinstance(source, str | PathLike):
        return _validated(model, dict(source or {}), called)
    try:
        if Path(source).stat().st_size > _MOST_BYTES:
            raise InputError(f"{source} is larger than the {_MOST_BYTES >> 20} MB that a spec may be")
        return _validated(model, tomllib.loads(Path(source).read_text("utf-8-sig")), str(source))
    except OSError as error:
        raise InputError(f"cannot read the spec {source}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not TOML in UTF-8: {error}. Correct it and try again.") from error


def suggestion(word: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(word, known, 1))


def _validated(model: type[M], keys: Mapping[str, Any], source: str) -> M:
    try:
        return model.model_validate(_tidied(keys, source))
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            where = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                known = _keys_of(model)
                hint = suggestion(str(problem["loc"][-1]), known) or f" The keys are {', '.join(known)}."
                problems.append(f"{where} is not a key there.{hint}")
            else:
                problems.append(f"{where}: {problem['msg'].removeprefix('Value error, ')}.".lstrip(": "))
        raise InputError(f"in {source}, " + " ".join(problems)) from error


def _keys_of(annotation: Any) -> list[str]:
    """Of a model and of the models inside it."""
    fields = getattr(annotation, "model_fields", {})
    inner = [*get_args(annotation), *(field.annotation for field in fields.values())]
    return list(dict.fromkeys([*fields, *(key for part in inner for key in _keys_of(part))]))


def _tidied(keys: Mapping[str, Any], source: str, are_names: bool = False) -> dict[str, Any]:
    """Keys may be typed in any letter case, and with - for _."""
    tidy: dict[str, Any] = {}
    for typed, value in keys.items():
        key = typed if are_names else typed.strip().lower().replace("-", "_")
        if key in tidy:
            raise InputError(f"{source} sets {key} twice: remove one")
        is_table = isinstance(value, Mapping)
        tidy[key] = _tidied(value, source, not are_names and key in _TABLES_OF_NAMES) if is_table else value
    return tidy
