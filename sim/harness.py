"""The C that drives a model in a simulation."""

from pathlib import Path
from typing import Any

import jinja2

from crumbc.compiler.emit.ports import ports_of
from crumbc.compiler.graph import IntGraph


def render_harness(template: Path, name: str, graph: IntGraph, **context: Any) -> str:
    source = jinja2.Template(template.read_text("utf-8"), trim_blocks=True, keep_trailing_newline=True)
    return str(source.render(name=name, ports=ports_of(graph), has_state=bool(graph.states), **context))
