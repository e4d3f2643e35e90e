"""Times a process and reads its peak memory, on Linux."""

import re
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

# Runs a command, and times the Python function that does its work.
_DRIVER = """
import importlib, sys, time
from crumbc.cli import main
module, name = sys.argv[1].rsplit(".", 1)
function = getattr(home := importlib.import_module(module), name)
def timed(*arguments, **keys):
    start = time.perf_counter()
    result = function(*arguments, **keys)
    print("the call took", time.perf_counter() - start)
    return result
setattr(home, name, timed)
timed(*sys.argv[2:]) if name == "run" else main(sys.argv[2:])
"""


@dataclass(frozen=True)
class Usage:
    seconds: float
    processor_seconds: float
    megabytes: float
    printed: str


def run_process(command: Sequence[object], statuses: Sequence[int] = (0,)) -> Usage:
    arguments = list(map(str, command))
    done = subprocess.run([sys.executable, "-c", _WATCHER, *arguments], capture_output=True, text=True)
    if done.returncode not in statuses:
        raise SystemExit(f"{' '.join(arguments)} ended with {done.returncode}:\n{done.stderr}")
    seconds, processor_seconds, megabytes = map(float, done.stdout.split())
    return Usage(seconds, processor_seconds, megabytes, done.stderr)


def cell(function: str, *arguments: object) -> str:
    """A command's seconds, those inside its function of `crumbc.sim`, and its peak megabytes."""
    # A build that misses a limit ends with 1, after all of its work.
    usage = run_process([sys.executable, "-c", _DRIVER, f"crumbc.sim.{function}", *arguments], (0, 1))
    (call,) = re.findall(r"the call took (\S+)", usage.printed)
    return f"{usage.seconds:.1f} ({float(call):.1f}), {usage.megabytes:,.0f}"
