"""The main of a child process: `serve.py WORKER` calls `work` in the script of that name."""

import io
import json
import os
import runpy
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FAILED = 3
"""The exit status with which standard output holds a message."""
_LONGEST_MESSAGE = 160


def pack(facts: object, arrays: Sequence[NDArray[Any]]) -> bytes:
    stream = io.BytesIO()
    np.savez(stream, np.frombuffer(json.dumps(facts).encode(), np.uint8), *arrays)
    return stream.getvalue()


def unpack(data: bytes) -> tuple[Any, list[NDArray[Any]]]:
    facts, *arrays = np.load(io.BytesIO(data)).values()
    return json.loads(facts.tobytes()), arrays


def serve(worker: str) -> int:
    with os.fdopen(os.dup(1), "wb") as reply:
        os.dup2(2, 1)  # what a library prints stays out of the reply
        request, arrays = unpack(sys.stdin.buffer.read())
        try:
            work = runpy.run_path(str(Path(__file__).with_name(f"{worker}.py")))["work"]
            reply.write(pack(*work(request, arrays)))
        except Exception as error:
            path = request.get("path", "")  # the message may go into a report, which names no folder
            message = str(error).replace(path, Path(path).name)
            message = textwrap.shorten(message, _LONGEST_MESSAGE, placeholder="...")
            reply.write((message or type(error).__name__).encode(errors="replace"))
            return FAILED
    return 0


if __name__ == "__main__":
    sys.exit(serve(sys.argv[1]))
