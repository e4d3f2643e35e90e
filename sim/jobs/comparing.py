"""`compare`: one model on several targets and at several widths."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from crumbc.compiler.errors import InputError
from crumbc.sim.folder import check_folder, write_folder
from crumbc.sim.jobs.options import Options, PathArgument, TargetArgument, read_target
from crumbc.sim.jobs.session import Session
from crumbc.sim.native import toolchain_for
from crumbc.sim.parallel import parallel_map
from crumbc.sim.report import Comparison
from crumbc.sim.report.page import comparison_page
from crumbc.sim.report.tables import comparison_csv, comparison_markdown

_BASELINE_BITS = 8
_WRITERS = {
    "report.html": comparison_page,
    "report.json": Comparison.to_json,
    "compare.csv": comparison_csv,
    "compare.md": comparison_markdown,
}


def compare(
    model: object,
    out: PathArgument | None = None,
    *,
    targets: Sequence[TargetArgument],
    bits: Sequence[float] = (),
    **options: Unpack[Options],
) -> Comparison:
    """With no `bits`, each target gets the build that `compile` would choose. Reports go to `out`."""
    boards = list(dict.fromkeys(map(read_target, targets)))
    if not boards or len({board.name for board in boards}) < len(boards):
        raise InputError("--targets needs one or more targets, each with a name of its own")
    for board in boards:
        toolchain_for(board.core, options.get("cc"))
    session = Session(model, options)
    for width in bits:
        session.spec.with_options(bits=width)
    if out is not None:
        check_folder(Path(out), "compare", _WRITERS)

    widths: list[float | None] = [*dict.fromkeys(bits)] or [None]
    jobs = [(board, width) for width in dict.fromkeys([*widths, _BASELINE_BITS]) for board in boards]
    reports = dict(
        zip(jobs, parallel_map(lambda job: session.build(*job).report, jobs, "Comparing"), strict=True)
    )
    comparison = Comparison(
        builds=tuple(reports[board, width] for board in boards for width in widths),
        baselines={board.name: reports[board, _BASELINE_BITS] for board in boards},
    )
    if out is not None:
        write_folder(Path(out), "compare", {file: writer(comparison) for file, writer in _WRITERS.items()})
    return comparison
