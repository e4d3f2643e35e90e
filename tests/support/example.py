"""The example model, and small graphs, for the tests of what surrounds the compiler."""

import subprocess
from functools import cache

import numpy as np

from crumbc.compiler.data import Dataset
from crumbc.compiler.graph import Graph, Node, State
from crumbc.compiler.ops import Add, Conv
from crumbc.compiler.pipeline import compile_model, quantize_graph
from crumbc.compiler.spec import load_spec
from tests.support.needs import ROOT

MODEL, CALIB, TEST = (
    ROOT / "examples" / "fashion" / file for file in ("fashion.keras", "calib.npz", "test.npz")
)


def some(path, count):
    with np.load(path) as data:
        return {"x": data["x"][:count], "y": data["y"][:count], "class_names": data["class_names"]}


@cache
def quantized_example():
    return compile_model(MODEL, {"bits": 2.5, "input_scale": "1/255"}, some(CALIB, 64))[0]


def dense(rng, inputs, outputs, **options):
    weights = np.float32(rng.normal(0, inputs**-0.5, (outputs, 1, 1, inputs)))
    return Conv(weights, np.float32(rng.normal(0, 0.1, outputs)), dense=True, **options)


def stateful_graph():
    """Two inputs, two outputs and a state, under names that are no C identifiers."""
    rng = np.random.default_rng(0)
    nodes = (
        Node("from */ input", dense(rng, 6, 8), ("signal:0",)),
        Node("from state", dense(rng, 8, 8), ("memory",)),
        Node("<b>next</b>", Add((1, 0.5), clamp=(0, np.inf)), ("from */ input", "from state")),
        Node("head", dense(rng, 8, 3), ("<b>next</b>",)),
        Node("side", dense(rng, 2, 2), ("T",)),
    )
    outputs = {"scores": "head", "B\u00f6xes/1": "side"}
    return Graph(
        {"signal:0": (6,), "T": (2,)}, nodes, outputs, {"memory": State(np.full(8, 0.5, "f"), "<b>next</b>")}
    )


def noise_for(graph, count=100):
    rng = np.random.default_rng(1)
    return {name: np.float32(rng.normal(size=(count, *shape))) for name, shape in graph.inputs.items()}


def quantized(graph, bits=8):
    return quantize_graph(graph, load_spec({"bits": bits}), Dataset(noise_for(graph)))


def execute(*command, cwd=None, env=None, status=0):
    """All that a program printed."""
    done = subprocess.run(
        command, cwd=cwd, env=env, input="", capture_output=True, encoding="utf-8", timeout=600
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def contents(folder):
    """The bytes of each file below it, and False for each folder."""
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }
