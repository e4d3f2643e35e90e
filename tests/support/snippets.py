"""Runs the fenced blocks of a Markdown page in order, as a reader would.

A block with `title="NAME"` is saved as that file, which a later block must use. Otherwise `sh` and `python`
blocks are run, and `text` blocks are output. Anything else is an error, so that no snippet goes untested.
"""

import os
import re
import sys
from pathlib import Path

from tests.support.example import execute
from tests.support.needs import tool

_BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def run_page(page, folder):
    """Gives all that the blocks printed."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    runners = {"sh": (tool("bash"), "-eo", "pipefail", "-c"), "python": (sys.executable, "-c")}
    printed = ""
    for language, title, text in _BLOCK.findall(page.read_text("utf-8")):
        if title:
            (folder / title).write_text(text, "utf-8")
        elif language != "text":
            printed += execute(*runners[language], text, cwd=folder, env=environment)
    return printed
