"""`compare`: one model on several targets and at several widths."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

from crumbc.compiler.errors import InputError
from crumbc.compiler.parallel import parallel_map
from crumbc.sim.fit import Fit
from crumbc.sim.folder import check_folder, write_folder
from crumbc.sim.jobs.job import Job
from crumbc.sim.jobs.options import Options, PathArgument, TargetArgument, read_target
from crumbc.sim.report import Comparison
from crumbc.sim.report.page import comparison_page
from crumbc.sim.report.tables import comparison_csv, comparison_markdown
from crumbc.targets import Target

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
    boards = list(dict.fromkeys(map(read_target, [targets] if isinstance(targets, str) else targets)))
    if not boards or len({board.name for board in boards}) < len(boards):
        raise InputError("--targets needs one or more targets, each with a name of its own")
    job = Job(model, boards, options)
    for width in bits:
        job.spec.with_options(bits=width)
    if out is not None:
        check_folder(Path(out), "compare", _WRITERS)

    widths: list[float | None] = [*dict.fromkeys(bits)] or [None]
    tasks: list[tuple[Callable[[Target], Fit], Target]] = [
        (partial(job.build, bits=width), board) for board in boards for width in widths
    ]
    tasks += [(job.baseline, board) for board in boards]
    reports = parallel_map(lambda it: job.report(it[0](it[1]), it[1]), tasks, "Comparing", waits=True)
    builds, baselines = reports[: -len(boards)], reports[-len(boards) :]
    comparison = Comparison(builds=tuple(builds), baselines={report.target: report for report in baselines})
    if out is not None:
        write_folder(Path(out), "compare", {file: writer(comparison) for file, writer in _WRITERS.items()})
    return comparison
