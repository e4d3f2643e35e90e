"""Loads the runtime's encoders into this process, so that Python runs the very C that ships."""

import re
from pathlib import Path

from crumbc import runtime_c
from crumbc.compiler.parallel import Memo
from crumbc.sim.native.library import Library
from crumbc.sim.native.toolchain import host_toolchain

_loaded = Memo[Library]()


def load_encoder(header: str, harness: Path) -> Library:
    """The structs of a runtime header, and the functions of a harness that drives it on whole batches."""
    return _loaded.get(harness, lambda: _build(header, harness))


def _build(header: str, harness: Path) -> Library:
    driver = harness.read_text("utf-8")
    structs = re.findall(
        r"^typedef struct \{.*?^\} \w+;", runtime_c.sources()[header], re.DOTALL | re.MULTILINE
    )
    functions = re.findall(r"^(\w[^{]*\))\n\{", driver, re.MULTILINE)
    declarations = "\n".join([*structs, *(f"{function};" for function in functions)]).replace("CRUMB_ROM", "")
    return Library(runtime_c.files_for([header]) | {harness.name: driver}, declarations, host_toolchain())
