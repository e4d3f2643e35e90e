"""Times a process and reads its peak memory, on Linux."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

COMMAND = (sys.executable, "-m", "crumbc.cli")

# A child starts with its parent's peak memory, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status)
"""


@dataclass(frozen=True)
class Usage:
    seconds: float
    processor_seconds: float
    megabytes: float
    printed: str


def run_process(command: Sequence[object], status: int = 0) -> Usage:
    arguments = list(map(str, command))
    done = subprocess.run([sys.executable, "-c", _WATCHER, *arguments], capture_output=True, text=True)
    if done.returncode != status:
        raise SystemExit(f"{' '.join(arguments)} ended with {done.returncode}:\n{done.stderr}")
    seconds, processor_seconds, megabytes = map(float, done.stdout.split())
    return Usage(seconds, processor_seconds, megabytes, done.stderr)
