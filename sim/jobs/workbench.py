"""One model with its data and limits, from which any number of builds are made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from crumbc.compiler.data import Dataset, DataSource, load_data
from crumbc.compiler.emit import Code, check_name
from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.series import batch_slices
from crumbc.compiler.parallel import Memo
from crumbc.compiler.pipeline import prepare_checked
from crumbc.compiler.quantize import Quantized
from crumbc.compiler.spec import Rule, load_spec
from crumbc.sim.fit import Fit, Limits, Search
from crumbc.sim.images.front_end import FrontEnd
from crumbc.sim.jobs.evaluation import evaluate, spread
from crumbc.sim.jobs.options import Options, read_fraction, read_size
from crumbc.sim.measure import Measurement, measure
from crumbc.sim.native import toolchain_for
from crumbc.sim.native.values import stored_inputs
from crumbc.sim.quality import Judge, refuse_near_chance
from crumbc.sim.quality.judge import task_of
from crumbc.sim.report import Evaluation, Report
from crumbc.sim.report.assemble import assemble
from crumbc.sim.report.source import identify
from crumbc.targets import Target

_BASELINE_BITS = 8
_MOST_TIMED_SAMPLES, _MOST_TIMED_MACS = 4, 40_000_000


@dataclass(frozen=True, eq=False)
class Build:
    quantized: Quantized
    code: Code
    report: Report


class Workbench:
    """Making one reads and checks all the input; the long work waits for `build`."""

    def __init__(
        self, model: object, targets: Sequence[Target], options: Options, bits: float | None = None
    ) -> None:
        for key in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {key!r}")
        self.name, self.cc = options.get("name", "model"), options.get("cc")
        check_name(self.name)
        self.limits = Limits(
            options.get("max_drop"),
            read_fraction(options.get("max_error"), "--max-error"),
            read_size(options.get("flash"), "--flash"),
            read_size(options.get("ram"), "--ram"),
        )
        for target in targets:
            toolchain_for(target.core, self.cc)
            if target.core.isa == "host" and (self.limits.flash or self.limits.ram):
                raise InputError(
                    "--flash and --ram are measured on a device's core: give --target, such as cortex-m4"
                )
        in_spec = ("input_scale", "input_shape", "input_range", "state", "quantizer", "effort", "seed")
        self.spec = load_spec(options.get("spec")).with_options(
            bits=bits, **{key: options.get(key) for key in in_spec}
        )
        self.graph, self._import_note = prepare_checked(model, self.spec)
        self.source = identify(model)
        calib, test = self._judge(options.get("calib")), self._judge(options.get("test"))
        self.judge = test or calib
        self.on_calibration_data = calib is not None and (test is None or _same(test.data, calib.data))
        self.class_count, self.class_names = self._classes(options.get("classes"), test, calib)
        data = calib.data if calib else None
        self._front = FrontEnd(self.graph, self.spec, data)
        self._search = Search(self.graph, self.spec, data, self._front.degraded, self._front.deploy)
        plain = self.spec.model_copy(
            update={"defaults": Rule(), "kinds": {}, "layers": {}, "effort": "normal"}
        )
        self._plain_search = self._search if plain == self.spec else replace(self._search, spec=plain)
        self._evaluations, self._costs = Memo[Evaluation](), Memo[Measurement]()

    def _judge(self, source: DataSource | None) -> Judge | None:
        if source is None:
            return None
        judge = Judge(self.graph, load_data(source, self.graph, self.spec.input_scale))
        refuse_near_chance(judge, self.spec.input_scale)
        return judge

    def _classes(self, given: Sequence[str] | None, *judges: Judge | None) -> tuple[int, tuple[str, ...]]:
        """The number of scores in a classifier's first output, or 0, and their names if known."""
        scores = prod(self.graph.shapes[next(iter(self.graph.outputs.values()))])
        if given and len(given) != max(scores, 2):
            raise InputError(f"--classes has {len(given)} names, and the model's output has {scores} values")
        names = given or next((it.data.class_names for it in judges if it and it.data.class_names), ())
        tasks = [task_of(self.graph), *(judge.task for judge in judges if judge)]
        is_classifier = bool(given) or "classifier" in tasks
        return (scores if is_classifier and scores > 1 else 0), tuple(names)

    def build(self, target: Target, bits: float | None) -> Build:
        """It may be called from several threads, as may `baseline`."""
        return self._build(self._search.best(target, self.limits, self.name, self.cc, bits), target)

    def baseline(self, target: Target) -> Build:
        """With 8 bits in every layer, whatever the spec says."""
        fit = self._plain_search.best(target, self.limits, self.name, self.cc, _BASELINE_BITS)
        return self._build(fit, target)

    def _build(self, fit: Fit, target: Target) -> Build:
        quantized, code = self._front.deployed(fit.quantized), fit.code
        cost = self._costs.get((quantized, target.core, code.arena.size), lambda: self._measure(code, target))
        evaluation = replace(
            self._evaluations.get(quantized, lambda: self._evaluate(quantized)),
            on_calibration_data=self.on_calibration_data,
            class_names=self.class_names,
            notes=(*filter(None, [self._import_note]), *fit.notes),
            unmet=fit.unmet,
        )
        report = assemble(
            evaluation, self.source, quantized, code, cost, target, *self.limits.budgets(target)
        )
        return Build(quantized, code, report)

    def _evaluate(self, quantized: Quantized) -> Evaluation:
        return evaluate(self.name, quantized.source, quantized.integer, quantized.spec, self.judge)

    def _measure(self, code: Code, target: Target) -> Measurement:
        macs = 1 + sum(map(self.graph.macs, self.graph.nodes))
        count = max(1, min(_MOST_TIMED_SAMPLES, _MOST_TIMED_MACS // macs))
        samples = spread(self.judge.data.inputs, count) if self.judge else None
        stored = stored_inputs(code.program.graph, samples) if samples else None
        return measure(code, target.core, stored, self.cc, worst_case=True)


def _same(first: Dataset, second: Dataset) -> bool:
    return len(first) == len(second) and all(
        np.array_equal(values[part], second.inputs[name][part])
        for name, values in first.inputs.items()
        for part in batch_slices(values)
    )
