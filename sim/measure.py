"""What a model's C costs on a core: sizes from a linked image, and time from running it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike

import numpy as np

from crumbc.compiler.emit import Code
from crumbc.compiler.graph import IntGraph, evaluate_integer
from crumbc.compiler.numerics.arrays import Array
from crumbc.sim.emulator import Cost, Device, link_model
from crumbc.sim.guards import SimulationError, garbage
from crumbc.sim.native import toolchain_for
from crumbc.targets import Core


@dataclass(frozen=True)
class Measurement:
    """None stands for a figure that cannot be had for the core."""

    arena_bytes: int
    compiler: str | None = None
    flash_bytes: int | None = None
    static_ram_bytes: int = 0
    stack_bytes: int | None = None
    instructions: int | None = None
    cycles: int | None = None
    worst_instructions: int | None = None
    worst_cycles: int | None = None
    by_layer: dict[str, int] = field(default_factory=dict)
    """In cycles where the core has a cycle model, and otherwise in instructions; likewise below."""
    by_function: dict[str, int] = field(default_factory=dict)

    @property
    def ram_bytes(self) -> int:
        """Without the stack if that could not be measured."""
        return self.arena_bytes + self.static_ram_bytes + (self.stack_bytes or 0)


def measure(
    code: Code,
    core: Core,
    inputs: Mapping[str, Array] | None = None,
    cc: str | PathLike[str] | None = None,
    worst_case: bool = False,
) -> Measurement:
    """Times are the mean over `inputs`, which are stored values; without them, one sample of noise.

    Every output is checked against the integer graph's.
    """
    graph, toolchain = code.program.graph, None if core.isa == "host" else toolchain_for(core, cc)
    if toolchain is None:
        return Measurement(code.arena.size)
    image = link_model(code.name, graph, code.files, toolchain)
    sizes = Measurement(code.arena.size, toolchain.description, image.flash_bytes, image.static_ram_bytes)
    if not core.emulator:
        return sizes

    inputs = inputs or noise(graph, 1)
    device = Device(code.name, graph, image, core, code.arena.size)
    samples = [dict(zip(inputs, values, strict=True)) for values in zip(*inputs.values(), strict=True)]
    outputs, costs = zip(*map(device.run, samples), strict=True)
    expected = evaluate_integer(graph, inputs, graph.outputs.values())
    for label, tensor in graph.outputs.items():
        if not np.array_equal([output[label] for output in outputs], expected[tensor]):
            raise SimulationError(f"output {label!r} on {core.name} differs from the host's")

    by_layer: Counter[str] = Counter()
    for call, times in zip(code.program.calls, np.transpose([cost.by_call for cost in costs]), strict=False):
        by_layer[call.layer] += round(times.mean())
    by_function = sum((Counter(cost.by_function) for cost in costs), Counter[str]())
    stressed = [*costs, *(_stress(device, code, samples[0]) if worst_case else ())]
    worst = int(np.max([cost.by_call for cost in stressed], axis=0).sum()) if worst_case else None
    return replace(
        sizes,
        stack_bytes=max(cost.stack_bytes for cost in stressed),
        instructions=sum(cost.instructions for cost in costs) // len(costs),
        cycles=by_function.total() // len(costs) if core.timing else None,
        worst_instructions=None if core.timing else worst,
        worst_cycles=worst if core.timing else None,
        by_layer=dict(by_layer),
        by_function={name: total // len(costs) for name, total in by_function.most_common()},
    )


def noise(graph: IntGraph, count: int) -> dict[str, Array]:
    """Stored inputs, spread evenly over their whole range."""
    rng, encodings = np.random.default_rng(0), graph.encodings
    return {
        name: encodings[name].saturate(rng.integers(*encodings[name].limits, (count, *shape), endpoint=True))
        for name, shape in graph.inputs.items()
    }


def _stress(device: Device, code: Code, sample: Mapping[str, Array]) -> list[Cost]:
    """Runs in which every call finds extreme values in its tensors, whatever the call before it left.

    No single input can do that to every layer, so the sum of each call's slowest run is pessimistic.
    """
    calls, tensors = code.program.calls, set(code.program.tensors.values())
    touched = [[buffer for buffer in call.buffers if buffer in tensors] for call in calls]

    def run_on(pattern: Array) -> Cost:
        def overwrite(index: int) -> None:
            for buffer in touched[index] if index < len(calls) else ():
                device.write(code.arena.offsets[buffer], pattern[: buffer.size])

        return device.run(sample, overwrite)[1]

    random = garbage(code.arena.size)
    return [run_on(pattern) for pattern in (np.full_like(random, 255), np.zeros_like(random), random)]
