"""Work that runs in a child process, because the native library that does it can abort or hang on a bad file.

Each worker is a script that imports nothing of Crumb, so it starts fast. Its request and its reply go through
pipes, as `serve.py` packs them.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crumbc.compiler.importers.workers import serve
from crumbc.compiler.numerics.arrays import Array


class WorkerFailed(Exception):
    """The worker raised an error, crashed or ran out of time. The message says which."""


@dataclass(frozen=True)
class Reply:
    facts: Any
    arrays: list[Array]


def run_worker(name: str, request: object, arrays: Sequence[Array], seconds: float) -> Reply:
    # -P keeps the script's own folder, and the user's, from shadowing the libraries that it imports.
    command = [sys.executable, "-P", serve.__file__, name]
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}  # or ONNX Runtime reports each model to its makers
    try:
        done = subprocess.run(
            command, input=serve.pack(request, arrays), env=quiet, capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired as error:
        raise WorkerFailed(f"no answer in {seconds:.0f} s") from error
    if done.returncode:
        is_explained = done.returncode == serve.FAILED
        raise WorkerFailed(done.stdout.decode(errors="replace") if is_explained else "it crashed")
    return Reply(*serve.unpack(done.stdout))
