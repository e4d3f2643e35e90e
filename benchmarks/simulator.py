"""The simulator's speed against TFLite Micro's. It needs the `tflite-micro` wheel.

python -m benchmarks.simulator
"""

import time
from collections.abc import Callable

import numpy as np
from tflite_micro.python.tflite_micro import runtime

from benchmarks.common import MLPERF, Model, publish
from crumbc.compiler.data import load_data
from crumbc.compiler.pipeline import compile_model
from crumbc.sim.native.values import stored_inputs
from crumbc.sim.quality.bulk import fastest_host_model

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
    host, stored = fastest_host_model(graph), stored_inputs(graph, data.in_memory())
    ours = rate(len(data), lambda: host.run(stored, threads=1))

    rival = runtime.Interpreter.from_file(str(model.path).replace("_float", "_int8"))
    details, [real] = rival.get_input_details(0), data.in_memory().values()
    encoding = details["quantization_parameters"]
    samples = np.clip(np.rint(real[:RIVAL_SAMPLES] / encoding["scales"]) + encoding["zero_points"], -128, 127)

    def run_rival() -> None:
        for sample in samples.astype(np.int8):
            rival.set_input(sample.reshape(details["shape"]), 0)
            rival.invoke()
            rival.get_output(0)

    theirs = rate(len(samples), run_rival)
    return [name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}"]


def main() -> None:
    rows = [simulator_row(name, model) for name, model in MLPERF.items()]
    publish("speed.md", "simulator", ["model", "samples a second", "TFLite Micro's", "times as fast"], rows)


if __name__ == "__main__":
    main()
