"""What each RAM budget costs in cycles and flash, on the MLPerf Tiny models."""

from collections.abc import Iterator

from benchmarks.common import MLPERF, publish
from crumbc.compiler.data import load_data
from crumbc.compiler.pipeline import compile_model, generate
from crumbc.sim.measure import measure
from crumbc.sim.native.values import stored_inputs
from crumbc.targets import cores

CORE, COMPILER = cores()["cortex-m4"], "arm-none-eabi-gcc"
BUDGETS = {"kws": (9000, 7000), "ic": (28000, 21000), "vww": (38000, 30000), "ad": (2000,)}


def rows(name: str) -> Iterator[list[str]]:
    model = MLPERF[name]
    quantized, code = compile_model(
        model.path, {"bits": 2.5, "input_scale": model.input_scale}, model.calib, CORE.name
    )
    graph = quantized.integer
    samples = load_data(model.test, graph, model.input_scale).inputs
    inputs = stored_inputs(graph, {tensor: values[:3] for tensor, values in samples.items()})
    fastest = measure(code, CORE, inputs, COMPILER)
    for budget in BUDGETS[name]:
        code = generate(graph, CORE.name, name, budget - (fastest.stack_bytes or 0))
        size = measure(code, CORE, inputs, COMPILER)
        assert size.cycles and fastest.cycles and size.flash_bytes and fastest.flash_bytes
        changes = f"{size.cycles / fastest.cycles - 1:+.1%}", f"{size.flash_bytes - fastest.flash_bytes:+,}"
        yield [name, f"{budget:,}", f"{size.ram_bytes:,}", *changes]


def main() -> None:
    header = ["model", "budget", "RAM", "cycles", "flash, bytes"]
    publish("memory.md", "budgets", header, [row for name in BUDGETS for row in rows(name)])


if __name__ == "__main__":
    main()
