"""What the spec's [input] section does to a compile."""

from dataclasses import replace
from functools import partial

from crumbc.compiler.data import Dataset
from crumbc.compiler.graph import FloatGraph, IntGraph
from crumbc.compiler.numerics.series import Mapped
from crumbc.compiler.parallel import Memo
from crumbc.compiler.quantize import Quantized
from crumbc.compiler.spec import Spec
from crumbc.sim.images.fitting import fit_packing
from crumbc.sim.images.packed_input import with_packed_input
from crumbc.sim.native.images import degrade


class FrontEnd:
    """With no such section it changes nothing."""

    def __init__(self, graph: FloatGraph, spec: Spec, calib: Dataset | None) -> None:
        self._packing, self._deployed = None, Memo[Quantized]()
        self.degraded = None
        """The calibration inputs as the device will see them."""
        if spec.input is None:
            return
        name = next(iter(graph.inputs))
        span = spec.input_range or (
            graph.encodings[name].range if not calib and name in graph.encodings else None
        )
        self._packing = fit_packing(spec.input, graph.inputs, calib.inputs[name] if calib else None, span)
        if calib:
            self.degraded = {name: Mapped(calib.inputs[name], partial(degrade, self._packing))}

    def deploy(self, graph: IntGraph) -> IntGraph:
        return graph if self._packing is None else with_packed_input(graph, self._packing)

    def deployed(self, quantized: Quantized) -> Quantized:
        """The same object for the same argument, since later steps cache by it."""
        return self._deployed.get(
            quantized, lambda: replace(quantized, integer=self.deploy(quantized.integer))
        )
