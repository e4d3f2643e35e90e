"""Work that runs in a child process, because the native library that does it can abort or hang on a bad file.

Each worker is a script that imports nothing of Crumb, so it starts fast. It is given a folder that holds
`request.json` and `request.npz`, and leaves `reply.json` and `reply.npz` there.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from crumbc.compiler.numerics.arrays import Array


class WorkerFailed(Exception):
    """The worker raised an error, crashed or ran out of time. The message says which."""


@dataclass(frozen=True)
class Reply:
    facts: Any
    arrays: list[Array]


def run_worker(name: str, request: object, arrays: Sequence[Array], seconds: float) -> Reply:
    with TemporaryDirectory(prefix="crumbc-") as temporary:
        folder = Path(temporary)
        (folder / "request.json").write_text(json.dumps(request))
        np.savez(folder / "request.npz", *arrays)
        # -P keeps the script's own folder, and the user's, from shadowing the libraries that it imports.
        command = [sys.executable, "-P", str(Path(__file__).with_name("serve.py")), name, temporary]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired as error:
            raise WorkerFailed(f"no answer in {seconds:.0f} s") from error
        if done.returncode:
            failure = folder / "failure.txt"
            raise WorkerFailed(failure.read_text("utf-8") if failure.exists() else "it crashed")
        with np.load(folder / "reply.npz") as results:
            return Reply(json.loads((folder / "reply.json").read_text()), list(results.values()))
