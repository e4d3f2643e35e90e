"""The templates, and the filters that keep users' text as text in C."""

import re
from typing import Any

import jinja2

from crumbc.compiler.emit.constants import braced
from crumbc.compiler.version import __version__

LICENCE = "SPDX-License-Identifier: MIT-0"


def _comment(text: str) -> str:
    return re.sub(r"[^\w ./:;,+=()%'-]", "_", text, flags=re.ASCII)


def _string(text: str) -> str:
    """A literal in UTF-8. Octal escapes have a fixed length, and none is left to be read as a trigraph."""
    plain = re.compile(r"[\w !#-/:->]", re.ASCII)
    encoded = text.encode("utf-8", "replace")
    return '"' + "".join(chr(b) if plain.match(chr(b)) else f"\\{b:03o}" for b in encoded) + '"'


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("crumbc.compiler.emit"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "comment": _comment,
    "string": _string,
    "braced": braced,
    "float_literal": "{:.9e}f".format,
}


def render(template: str, name: str, **context: Any) -> str:
    common = {"name": name, "NAME": name.upper(), "licence": LICENCE, "version": __version__}
    return _TEMPLATES.get_template(f"{template}.j2").render(common | context)
