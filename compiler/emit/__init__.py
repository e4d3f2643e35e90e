"""Emission: a placed program as the text of C files."""

import re
from dataclasses import dataclass

import jinja2

from crumbc import runtime_c
from crumbc.compiler.emit.constants import Constants
from crumbc.compiler.emit.ports import ports_of
from crumbc.compiler.lower.program import Program, Symbol, walk
from crumbc.compiler.memory import Arena

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("crumbc.compiler.emit"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["comment"] = lambda text: re.sub(r"[^\w ./:;,+=()-]", "_", text, flags=re.ASCII)


@dataclass(frozen=True, eq=False)
class Code:
    """A model as C, with the program and the arena that it was emitted from."""

    name: str
    program: Program
    arena: Arena
    files: dict[str, str]


def emit(program: Program, arena: Arena, name: str) -> dict[str, str]:
    """The text of every file that the build needs, by file name."""
    graph, constants = program.graph, Constants(arena)
    calls = [
        (call, constants.expression(call.record, f"layer{index}"), constants.take_definitions())
        for index, call in enumerate(program.calls)
    ]
    resets = [
        (call, constants.expression(call.record, f"reset{index}"), constants.take_definitions())
        for index, call in enumerate(program.reset)
    ]
    every = [*program.calls, *program.reset]
    symbols = {call.function for call in every}
    symbols |= {v.name for call in every for v in walk(call.record) if isinstance(v, Symbol)}
    headers = sorted({runtime_c.header_of(symbol) for symbol in symbols})
    ports = ports_of(graph)
    offsets = {port: arena.offsets[program.tensors[port.tensor]] for port in ports}
    context = {
        "name": name,
        "arena": arena,
        "calls": calls,
        "resets": resets,
        "headers": headers,
        "ports": ports,
        "offsets": offsets,
        "has_state": bool(graph.states),
    }
    model = {f"{name}.{kind}": _TEMPLATES.get_template(f"model.{kind}.j2").render(context) for kind in "hc"}
    return model | runtime_c.files_for(headers)
