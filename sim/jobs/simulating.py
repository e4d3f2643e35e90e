"""`simulate`: runs a compiled folder on data, beside the float model."""

from dataclasses import replace
from pathlib import Path

from crumbc.compiler.data import DataSource, load_data
from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.series import count_of
from crumbc.sim.folder import Saved, load_saved
from crumbc.sim.jobs.evaluation import checking_samples, evaluate
from crumbc.sim.jobs.options import PathArgument, read_fraction, read_points
from crumbc.sim.native import HostModel
from crumbc.sim.native.listener import hears_as_data_is_read
from crumbc.sim.quality import Evaluator, refuse_near_chance
from crumbc.sim.quality.bulk import agrees_with_fastest, fastest_if_alike
from crumbc.sim.report import Evaluation
from crumbc.sim.report.verdict import verdict_on_simulation, with_verdict


def simulate(
    folder: PathArgument,
    data: DataSource,
    *,
    input_scale: float | str | None = None,
    min_accuracy: float | str | None = None,
    min_agreement: float | str | None = None,
    max_drop: float | None = None,
    max_error: float | str | None = None,
) -> Evaluation:
    """The data is scaled as for `compile`, unless `input_scale` is given. Missed limits are `unmet`."""
    limits = {
        "--min-accuracy": read_fraction(min_accuracy, "--min-accuracy"),
        "--min-agreement": read_fraction(min_agreement, "--min-agreement"),
        "--max-drop": read_points(max_drop, "--max-drop"),
        "--max-error": read_fraction(max_error, "--max-error"),
    }
    saved = load_saved(Path(folder))
    scale = saved.spec.with_options(input_scale=input_scale).input_scale
    evaluator = Evaluator(saved.source, load_data(data, saved.source, scale, saved.class_names))
    refuse_near_chance(evaluator, scale)
    agrees = agrees_with_fastest(own_c(saved), checking_samples(saved.integer, evaluator.data))
    if not (agrees and hears_as_data_is_read(saved.name, saved.integer, saved.sources)):
        raise InputError(f"the C in {folder} does not compute the model that was compiled: compile it again")
    scores = evaluate(saved.name, saved.source, saved.integer, saved.spec, evaluator)
    verdict = verdict_on_simulation(scores, {flag: it for flag, it in limits.items() if it is not None})
    return with_verdict(replace(scores.evaluation, class_names=saved.class_names), verdict)


def run(
    folder: PathArgument, data: DataSource, *, input_scale: float | str | None = None
) -> dict[str, Array]:
    """The real outputs of a compiled folder's own C, by name, with a row for each sample.

    If the host's fastest kernels give the same bytes on some of the samples, they compute them all.
    """
    saved = load_saved(Path(folder))
    scale = saved.spec.with_options(input_scale=input_scale).input_scale
    samples = load_data(data, saved.source, scale, saved.class_names)
    model, checked = own_c(saved), checking_samples(saved.integer, samples)
    if count_of(checked) < len(samples):
        model = fastest_if_alike(model, checked)
    return model.predict(samples.inputs, "Running")


def own_c(saved: Saved) -> HostModel:
    return HostModel(saved.name, saved.integer, saved.sources)
