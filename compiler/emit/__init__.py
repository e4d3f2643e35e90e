"""Emission: a placed program as the text of C files."""

import re
from math import prod

import jinja2

from crumbc import runtime_c
from crumbc.compiler.emit.constants import Constants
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


def emit(program: Program, arena: Arena, name: str) -> dict[str, str]:
    """The text of every file that the build needs, by file name."""
    graph, constants = program.graph, Constants(arena)
    calls = [
        (call, constants.expression(call.record, f"layer{index}"), constants.take_definitions())
        for index, call in enumerate(program.calls)
    ]
    symbols = {call.function for call in program.calls}
    symbols |= {v.name for call in program.calls for v in walk(call.record) if isinstance(v, Symbol)}
    headers = sorted({runtime_c.header_of(symbol) for symbol in symbols})
    ports = [
        {
            "name": side if index == 0 else f"{side}_{re.sub(r'[^a-z0-9]', '_', label.lower())}",
            "const": "const " if side == "output" else "",
            "size": prod(graph.shapes[tensor]),
            "encoding": graph.encodings[tensor],
            "offset": arena.offsets[program.tensors[tensor]],
        }
        for side, tensors in (("input", {name: name for name in graph.inputs}), ("output", graph.outputs))
        for index, (label, tensor) in enumerate(tensors.items())
    ]
    context = {"name": name, "arena": arena, "calls": calls, "headers": headers, "ports": ports}
    model = {f"{name}.{kind}": _TEMPLATES.get_template(f"model.{kind}.j2").render(context) for kind in "hc"}
    return model | runtime_c.files_for(headers)
