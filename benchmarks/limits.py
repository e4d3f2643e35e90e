"""How soon the command refuses input that is past a limit, with 2 GB of address space.

python -m benchmarks.limits
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import publish
from benchmarks.processes import COMMAND, run_process
from tests.stress.oversized import CASES

CAP = ("prlimit", f"--as={2 << 30}")


def main() -> None:
    rows = []
    for name, make in CASES.items():
        with TemporaryDirectory() as folder:
            usage = run_process([*CAP, *COMMAND, *make(Path(folder))], statuses=[2])
        if "the limit" not in usage.printed:
            raise SystemExit(f"{name}: {usage.printed}")
        rows.append([name, f"{usage.seconds:.2f}", f"{usage.megabytes:,.0f}"])
    publish("limits.md", "refusals", ["past its limit", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    main()
