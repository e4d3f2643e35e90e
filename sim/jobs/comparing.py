"""`compare`: one model on several targets and at several widths."""

import tomllib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Unpack

from crumbc.compiler.errors import InputError
from crumbc.compiler.parallel import parallel_map
from crumbc.compiler.quantize import Quantized
from crumbc.compiler.spec import load_spec
from crumbc.sim.fit import Fit
from crumbc.sim.folder import check_folder, write_folder
from crumbc.sim.jobs.job import Job
from crumbc.sim.jobs.options import Options, PathArgument, TargetArgument, read_target
from crumbc.sim.report import Choice, Comparison, Report
from crumbc.sim.report.page import comparison_page
from crumbc.sim.report.tables import all_choices, comparison_csv, comparison_markdown, frontier_csv, spec_file
from crumbc.targets import Target

_Task = tuple[Target, Callable[[Target], Fit]]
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
    """With no `bits`, each target gets the build that `compile` would choose, and a frontier."""
    boards = list(dict.fromkeys(map(read_target, [targets] if isinstance(targets, str) else targets)))
    if not boards or len({board.name for board in boards}) < len(boards):
        raise InputError("--targets needs one or more targets, each with a name of its own")
    job = Job(model, boards, options)
    for width in bits:
        job.spec.with_options(bits=width)
    if out is not None:
        check_folder(Path(out), "compare", [*_WRITERS, *["frontier.csv"] * (not bits)])

    def build(task: _Task) -> tuple[Fit, Report]:
        board, search = task
        return (fit := search(board)), job.report(fit, board)

    widths: list[float | None] = [*dict.fromkeys(bits)] or [None]
    tasks: list[_Task] = [(board, partial(job.build, bits=width)) for board in boards for width in widths]
    tasks += [(board, job.baseline) for board in boards]
    found = parallel_map(build, tasks, "Comparing", waits=True)
    builds, baselines = found[: -len(boards)], found[-len(boards) :]
    comparison = Comparison(
        builds=tuple(report for _, report in builds),
        baselines={report.target: report for _, report in baselines},
        frontier={}
        if bits
        else _frontier(job, {it: fit for it, (fit, _) in zip(boards, builds, strict=True)}),
    )
    if out is not None:
        files = {file: writer(comparison) for file, writer in _WRITERS.items()}
        if choices := all_choices(comparison):
            files |= {"frontier.csv": frontier_csv(comparison)}
            files |= {spec_file(it): load_spec(it.spec).to_toml() for it in choices}
        write_folder(Path(out), "compare", files)
    return comparison


def _frontier(job: Job, chosen: dict[Target, Fit]) -> dict[str, tuple[Choice, ...]]:
    def reports(board: Target) -> dict[Quantized, Report]:
        return {it.build.quantized: job.report(it, board) for it in job.frontier(board, chosen[board])}

    if not any(fit.tried for fit in chosen.values()):  # the spec leaves no choice
        return {}
    found = dict(zip(chosen, parallel_map(reports, chosen, "Weighing other builds", waits=True), strict=True))
    models = sorted(
        dict.fromkeys(it for its in found.values() for it in its), key=lambda it: it.bits_per_weight
    )
    labels = {it: ascii_uppercase[index % 26] * (1 + index // 26) for index, it in enumerate(models)}

    def choice(board: Target, model: Quantized) -> Choice:
        is_chosen, spec = model is chosen[board].build.quantized, tomllib.loads(model.spec.to_toml())
        return Choice(**vars(found[board][model]), label=labels[model], is_chosen=is_chosen, spec=spec)

    return {board.name: tuple(choice(board, it) for it in its) for board, its in found.items()}
