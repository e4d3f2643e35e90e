"""One model with its data and limits, from which any number of builds are made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from crumbc.compiler.data import Dataset, load_data
from crumbc.compiler.emit import Code, check_name
from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.parallel import Memo
from crumbc.compiler.pipeline import prepare_checked
from crumbc.compiler.quantize import Quantized
from crumbc.compiler.spec import Rule, load_spec
from crumbc.sim.fit import Limits, Search
from crumbc.sim.images.front_end import FrontEnd
from crumbc.sim.jobs.evaluation import evaluate, spread
from crumbc.sim.jobs.options import Options, read_fraction, read_size
from crumbc.sim.measure import Measurement, measure
from crumbc.sim.native import toolchain_for
from crumbc.sim.native.values import stored_inputs
from crumbc.sim.quality import Judge, refuse_near_chance
from crumbc.sim.quality.heads import Task, task_of
from crumbc.sim.quality.overlap import count_shared
from crumbc.sim.report import Report
from crumbc.sim.report.assemble import assemble
from crumbc.sim.report.source import identify
from crumbc.sim.report.verdict import Scores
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
        data = self._read_data(options)
        self._front = FrontEnd(self.graph, self.spec, data)
        self._search = Search(
            self.graph, self.spec, data, self._front.degraded, self._front.deploy, self._task
        )
        plain = self.spec.model_copy(
            update={"defaults": Rule(), "kinds": {}, "layers": {}, "effort": "normal"}
        )
        self._plain_search = self._search if plain == self.spec else replace(self._search, spec=plain)
        self._scores, self._costs, self._judges = Memo[Scores](), Memo[Measurement](), Memo[Judge]()

    def _read_data(self, options: Options) -> Dataset | None:
        """Gives the calibration data. Test data may tell what the model is for, and steers nothing else."""
        given = tuple(options.get("classes") or ())
        scores = prod(self.graph.shapes[next(iter(self.graph.outputs.values()))])
        if given and len(given) != max(scores, 2):
            raise InputError(f"--classes has {len(given)} names, and the model's output has {scores} values")
        calib, test = (
            None if source is None else load_data(source, self.graph, self.spec.input_scale, given)
            for source in (options.get("calib"), options.get("test"))
        )
        sets = [data for data in (test, calib) if data]
        self.class_names = given or next((data.class_names for data in sets if data.class_names), ())
        tasks = [
            task_of(self.graph, labels, self.class_names) for labels in (None, *(it.labels for it in sets))
        ]
        self._task: Task | None = "classifier" if "classifier" in tasks else None
        self.class_count = scores if (given or self._task) and scores > 1 else 0

        judges = [Judge(self.graph, data, self._task) for data in sets]
        for judge in reversed(judges):
            refuse_near_chance(judge, self.spec.input_scale)
        self.judge = judges[0] if judges else None
        self._has_test, self._overlap = test is not None, count_shared(test, calib) if test and calib else 0
        self.on_calibration_data = calib is not None and (test is None or self._overlap == len(test))
        return calib

    def build(self, target: Target, bits: float | None) -> Build:
        """It may be called from several threads, as may `baseline`."""
        return self._build(self._search, target, bits)

    def baseline(self, target: Target) -> Build:
        """With 8 bits in every layer, whatever the spec says."""
        return self._build(self._plain_search, target, _BASELINE_BITS)

    def _build(self, search: Search, target: Target, bits: float | None) -> Build:
        fit = search.best(target, self.limits, self.name, self.cc, bits)
        quantized, code, left_out = (
            self._front.deployed(fit.quantized),
            fit.code,
            search.left_out(fit.quantized),
        )
        cost = self._costs.get((quantized, target.core, code.arena.size), lambda: self._measure(code, target))
        scores = self._scores.get(quantized, lambda: self._evaluate(quantized, left_out))
        fit = replace(fit, quantized=quantized, notes=(*filter(None, [self._import_note]), *fit.notes))
        return Build(quantized, code, assemble(scores, self.source, fit, cost, target, self.limits))

    def _evaluate(self, quantized: Quantized, left_out: Array) -> Scores:
        judge = self.judge
        if judge and not self._has_test and len(left_out):
            rest = replace(judge, data=judge.data.take(np.setdiff1d(np.arange(len(judge.data)), left_out)))
            judge = self._judges.get(left_out.tobytes(), lambda: rest)
        scores = evaluate(self.name, quantized.source, quantized.integer, quantized.spec, judge)
        evaluation = replace(
            scores.evaluation,
            on_calibration_data=self.on_calibration_data,
            overlap=self._overlap,
            class_names=self.class_names,
        )
        absent = judge.absent_classes if judge and self.on_calibration_data else {}
        return replace(scores, evaluation=evaluation, absent=absent)

    def _measure(self, code: Code, target: Target) -> Measurement:
        macs = 1 + sum(map(self.graph.macs, self.graph.nodes))
        count = max(1, min(_MOST_TIMED_SAMPLES, _MOST_TIMED_MACS // macs))
        samples = spread(self.judge.data.inputs, count) if self.judge else None
        stored = stored_inputs(code.program.graph, samples) if samples else None
        return measure(code, target.core, stored, self.cc, worst_case=True)
