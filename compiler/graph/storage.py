"""Graphs as JSON and .npz. Loading makes only Crumb's own dataclasses, so a stored graph can run no code."""

import dataclasses
import inspect
import io
import json
import math
import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from crumbc.compiler.graph.structure import Graph, Node, State
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import Operator

_PACKAGES = ("crumbc.compiler.numerics", "crumbc.compiler.ops")


def dump_graph(graph: Graph[Operator]) -> tuple[str, bytes]:
    """The JSON text and the .npz of its arrays. Equal graphs give equal bytes."""
    arrays: list[Array] = []
    text = json.dumps(_dump(graph, arrays), allow_nan=False, separators=(",", ":"))
    stream = io.BytesIO()
    np.savez(stream, *arrays, allow_pickle=False)
    return text + "\n", stream.getvalue()


def load_graph(text: str, npz: bytes) -> Graph[Any]:
    """These must be what `dump_graph` gave. Damage can show up as any error in any operator's checks."""
    with np.load(io.BytesIO(npz), allow_pickle=False) as arrays:
        graph = _load(json.loads(text), arrays)
    if not isinstance(graph, Graph):
        raise ValueError("it is not a graph")
    return graph


@cache
def _classes() -> dict[str, type]:
    found: dict[str, type] = {kind.__name__: kind for kind in (Graph, Node, State)}
    for package in _PACKAGES:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            for name, kind in inspect.getmembers(import_module(module.name), inspect.isclass):
                if dataclasses.is_dataclass(kind) and kind.__module__ == module.name and name[0] != "_":
                    assert name not in found, f"two classes are called {name}"
                    found[name] = kind
    return found


def _dump(value: Any, arrays: list[Array]) -> Any:
    """Tuples are JSON's lists. All else that JSON lacks is an object whose one key names its type."""
    match value:
        case np.ndarray() | np.generic():
            arrays.append(np.asarray(value))
            return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case tuple() | list():
            return [_dump(item, arrays) for item in value]
        case dict():
            return {"dict": {key: _dump(item, arrays) for key, item in value.items()}}
    name = type(value).__name__
    assert dataclasses.is_dataclass(value) and name in _classes(), f"a {name} cannot be stored"
    fields = [field.name for field in dataclasses.fields(value) if field.init]
    return {name: {field: _dump(getattr(value, field), arrays) for field in fields}}


def _load(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return tuple(_load(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    [(kind, content)] = value.items()
    if kind in ("array", "scalar"):
        array = arrays[f"arr_{content}"]
        return array if kind == "array" else array[()]
    if kind == "float":
        return float(content)
    parts = {key: _load(item, arrays) for key, item in content.items()}
    return parts if kind == "dict" else _classes()[kind](**parts)
