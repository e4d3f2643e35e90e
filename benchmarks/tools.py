"""The speed of Crumb's own tools: the simulator against TFLite Micro's, and the commands.

    python -m benchmarks.tools

It needs the `tflite-micro` wheel, and Linux for the commands' peak memory.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from tempfile import TemporaryDirectory

import numpy as np
from tflite_micro.python.tflite_micro import runtime

from benchmarks.common import MLPERF, Model, publish
from crumbc.compiler.data import load_data
from crumbc.compiler.pipeline import compile_model
from crumbc.sim.inputs import stored_inputs
from crumbc.sim.quality.bulk import fastest_host_model

BOARDS = "stm32g031k8,samd21g18,rp2040,stm32f103c8,stm32f411ce,nrf52840,rp2350,esp32c3"
RIVAL_SAMPLES = 100


def rate(count: int, work: Callable[[], object]) -> float:
    """Samples for each second of processor time, at the best of three tries."""

    def once() -> float:
        start = time.process_time()
        work()
        return count / (time.process_time() - start)

    return max(once() for _ in range(3))


def simulator_row(name: str, model: Model) -> list[str]:
    graph = compile_model(model.path, {"bits": 2.5, "input_scale": model.input_scale}, model.calib)[0].integer
    data = load_data(model.test, graph, model.input_scale)
    host, stored = fastest_host_model(graph), stored_inputs(graph, data.inputs)
    ours = rate(len(data), lambda: host.run(stored, threads=1))

    rival = runtime.Interpreter.from_file(str(model.path).replace("_float", "_int8"))
    details, [real] = rival.get_input_details(0), data.inputs.values()
    encoding = details["quantization_parameters"]
    samples = np.clip(np.rint(real[:RIVAL_SAMPLES] / encoding["scales"]) + encoding["zero_points"], -128, 127)

    def run_rival() -> None:
        for sample in samples.astype(np.int8):
            rival.set_input(sample.reshape(details["shape"]), 0)
            rival.invoke()
            rival.get_output(0)

    theirs = rate(len(samples), run_rival)
    return [name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}"]


def command_row(label: str, *arguments: object, cache: str) -> list[str]:
    command = [sys.executable, "-m", "crumbc.cli", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"CRUMBC_CACHE": cache})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label} failed")
    seconds, processor = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return [label, f"{seconds:.2f}", f"{processor:.2f}", f"{usage.ru_maxrss / 1024:,.0f}"]


def with_data(model: Model) -> list[object]:
    return [model.path, "--calib", model.calib, "--test", model.test, "--input-scale", model.input_scale]


def command_rows(scratch: str) -> list[list[str]]:
    def compiling(name: str) -> list[object]:
        return [
            "compile",
            *with_data(MLPERF[name]),
            "--bits",
            2.5,
            "--target",
            "nrf52840",
            "-o",
            f"{scratch}/{name}",
        ]

    comparing = ["compare", *with_data(MLPERF["kws"]), "--targets", BOARDS, "--bits", "2,2.5,3"]
    commands = {
        "`--help`": ["--help"],
        "`targets`": ["targets"],
        "`compile` kws, empty cache": compiling("kws"),
        **{f"`compile` {name}": compiling(name) for name in MLPERF},
        "`simulate` ic, 3,000 samples": ["simulate", f"{scratch}/ic", "--data", MLPERF["ic"].test],
        "`compare` kws, 8 boards at 3 widths": comparing,
    }
    return [command_row(label, *arguments, cache=f"{scratch}/cache") for label, arguments in commands.items()]


def main() -> None:
    with TemporaryDirectory() as scratch:  # first, since a child starts with its parent's peak memory
        publish(
            "command.md",
            "commands",
            ["command", "seconds", "processor seconds", "peak MB"],
            command_rows(scratch),
        )
    rows = [simulator_row(name, model) for name, model in MLPERF.items()]
    publish("command.md", "simulator", ["model", "samples a second", "TFLite Micro's", "times as fast"], rows)


if __name__ == "__main__":
    main()
