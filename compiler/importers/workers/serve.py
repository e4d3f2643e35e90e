"""The main of a child process: `serve.py WORKER FOLDER` calls `work` in the script of that name."""

import json
import runpy
import sys
import textwrap
from pathlib import Path

import numpy as np

_LONGEST_MESSAGE = 160


def serve(worker: str, folder: Path) -> int:
    request = json.loads((folder / "request.json").read_text())
    with np.load(folder / "request.npz") as given:
        arrays = list(given.values())
    try:
        facts, results = runpy.run_path(str(Path(__file__).with_name(f"{worker}.py")))["work"](
            request, arrays
        )
    except Exception as error:
        message = textwrap.shorten(str(error), _LONGEST_MESSAGE, placeholder="...") or type(error).__name__
        (folder / "failure.txt").write_text(message, "utf-8", errors="replace")
        return 1
    (folder / "reply.json").write_text(json.dumps(facts))
    np.savez(folder / "reply.npz", *results)
    return 0


if __name__ == "__main__":
    sys.exit(serve(sys.argv[1], Path(sys.argv[2])))
