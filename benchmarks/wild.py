"""Every file in shared/wild: imported, compared with its own framework, and compiled at 8 and 3 bits.

Names on the command line choose some of the files, and then the page is left as it is.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import SHARED, publish
from crumbc import sim
from crumbc.compiler.graph import FloatGraph, predict
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.importers import import_model
from crumbc.compiler.importers.reference import run_source
from crumbc.compiler.importers.workers import WorkerFailed
from tests.support.model_files import load_keras, run_keras, sqnr

CALIBRATION_SAMPLES, TEST_SAMPLES = 128, 32
GOAL_DB = 20


def noise_in_range(graph: FloatGraph, count: int, seed: int) -> Tensors:
    """The files come with no data. A quantized input gets noise across its range, and a float one 0 to 1."""
    random, inputs = np.random.default_rng(seed), {}
    for name, shape in graph.inputs.items():
        encoding = graph.encodings.get(name)
        x = random.uniform(*(encoding.range if encoding else (0, 1)), (count, *shape)).astype(np.float32)
        inputs[name] = encoding.decode(encoding.encode(x)) if encoding else x
    return inputs


def framework_outputs(path: Path, graph: FloatGraph, inputs: Tensors) -> Tensors | None:
    if path.suffix in (".h5", ".keras"):
        return run_keras(load_keras(path), graph, inputs)
    try:
        return run_source(path, graph, inputs).outputs
    except WorkerFailed:
        return None


def worst_db(expected: Tensors, actual: Tensors) -> float:
    return min(sqnr(values, actual[name].reshape(values.shape)) for name, values in expected.items())


def measure(path: Path) -> list[object]:
    graph = import_model(path)
    inputs = noise_in_range(graph, TEST_SAMPLES, seed=1)
    ours, theirs = predict(graph, inputs), framework_outputs(path, graph, inputs)
    framework = None if theirs is None else worst_db(ours, theirs)
    calib = None if graph.encodings else noise_in_range(graph, CALIBRATION_SAMPLES, seed=0)
    with TemporaryDirectory() as folder:
        # Compiling fails unless the emulated core gives the host's bytes.
        narrow = sim.compile(path, folder, target="cortex-m4", bits=3, calib=calib)
        wide = sim.compile(path, folder, target="cortex-m4", bits=8, calib=calib)
        compiled = worst_db(ours, sim.run(folder, inputs))
    is_met = compiled >= min(GOAL_DB, framework or GOAL_DB)
    costs = [
        f"{report.flash_bytes / 1024:.1f} / {(report.cycles or 0) / 1e6:.2f}" for report in (wide, narrow)
    ]
    return [
        "refuses it" if framework is None else f"{framework:.0f}",
        f"{compiled:.0f}",
        "yes" if is_met else "no",
        *costs,
    ]


def main(names: list[str]) -> None:
    rows = []
    for path in sorted((SHARED / "wild").iterdir()):
        if path.suffix in (".tflite", ".h5", ".keras", ".onnx") and any(
            name in path.name for name in names or [""]
        ):
            try:
                rows.append([f"`{path.name}`", *measure(path)])
            except sim.InputError as error:
                rows.append([f"`{path.name}`", "", "", f"refused: {str(error).splitlines()[0]}", "", ""])
            print(*rows[-1], sep="  ", file=sys.stderr)
    header = [
        "file",
        "framework, dB",
        "C at 8 bits, dB",
        "goal met",
        "8 bits: KiB / M cycles",
        "3 bits: KiB / M cycles",
    ]
    if not names:
        publish("models.md", "wild", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
