"""Attempts to make an accumulator overflow, or the quantizer lose a model, with extreme numbers."""

from dataclasses import replace

import numpy as np
import pytest

from crumbc import sim
from crumbc.compiler.data import Dataset
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import Graph, Node, evaluate_integer, predict
from crumbc.compiler.importers import import_model
from crumbc.compiler.lower import FAMILIES
from crumbc.compiler.numerics.window import Window
from crumbc.compiler.ops import Add, Conv, Pool
from crumbc.compiler.pipeline import generate, prepare, quantize_graph
from crumbc.compiler.spec import load_spec
from tests.stress.sanitized import check_sanitized
from tests.support.differential import awkward_inputs, check
from tests.support.float_graphs import RELU, Net
from tests.support.model_files import noise, sqnr, write_onnx

RULES = {
    "2": {"bits": 2},
    "3": {"bits": 3},
    "8": {"bits": 8},
    "kmeans": {"bits": 4, "quantizer": "kmeans"},
    "posit": {"bits": 8, "quantizer": "posit", "rounding": "thresholds"},
}


def compiled(graph, data, rule):
    return quantize_graph(graph, load_spec(RULES[rule]), data).integer


def check_everywhere(graph, inputs):
    check_sanitized(graph, [generate(graph, family, family) for family in FAMILIES], inputs)


def fidelity(graph, integer, data):
    stored = {"x": integer.encodings["x"].encode(data.inputs["x"])}
    (found,) = evaluate_integer(integer, stored, integer.outputs.values()).values()
    return sqnr(predict(graph, data.inputs)["y"], integer.encodings[integer.outputs["y"]].decode(found))


def mixed_net():
    net = Net((1, 6, 6, 4))
    stem = net.conv(8, 3, clamp=RELU, name="stem")
    net.conv(8, 3, groups=8, clamp=RELU, name="spatial")
    net.add(Add(), net.conv(8, name="mix"), stem)
    net.add(Pool(Window((2, 2), (2, 2))))
    net.flatten()
    net.conv(5, dense=True, name="head")
    return net


def changed(graph, **changes):
    """Each change is a function of a layer's weights and bias."""
    layers = {name: graph.writers[name].op for name in changes}
    pairs = {name: changes[name](op.weights, op.bias) for name, op in layers.items()}
    return graph.with_ops(
        {
            name: replace(layers[name], weights=np.float32(w), bias=np.float32(b))
            for name, (w, b) in pairs.items()
        }
    )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("given", "inner", "last"),
    [
        (1e-30, 1e-30, 1e-30),
        (1e30, 1e30, 1e30),
        (1e-30, 1, 1e30),
        (1e30, 1, 1e-30),
        (1, 1e-30, 1),
        (1, 1e30, 1),
    ],
)
def test_the_units_of_a_model_do_not_matter(given, inner, last, rule):
    """The same network, with its input, its inner tensors and its output in other units."""
    net = mixed_net()
    data, plain = net.data(64), net.graph()
    scaled = changed(
        plain,
        stem=lambda w, b: (w * (inner / given), b * inner),
        spatial=lambda w, b: (w, b * inner),
        mix=lambda w, b: (w, b * inner),
        head=lambda w, b: (w * (last / inner), b * last),
    )
    scaled_data = Dataset({"x": data.inputs["x"] * np.float32(given)})
    integer = compiled(scaled, scaled_data, rule)
    assert fidelity(scaled, integer, scaled_data) > fidelity(plain, compiled(plain, data, rule), data) - 2
    if rule == "3":
        check_everywhere(integer, awkward_inputs(integer))


DEGENERATE = {
    "zero weights": lambda w, b: (0 * w, b),
    "all zero": lambda w, b: (0 * w, 0 * b),
    "constant": lambda w, b: (0 * w + 0.1, 0 * b),
    "never fires": lambda w, b: (-np.abs(w), -1e3 - b),
    "huge bias": lambda w, b: (w, b * 1e12),
    "one huge bias": lambda w, b: (w, np.append(b[1:], -1e30)),
    "vanishing": lambda w, b: (w * 1e-38, b * 1e-38),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("kind", DEGENERATE)
def test_degenerate_layers(kind, rule):
    net = mixed_net()
    data = net.data(64)
    for layer in ("stem", "spatial"):
        graph = changed(net.graph(), **{layer: DEGENERATE[kind]})
        integer = compiled(graph, data, rule)
        assert fidelity(graph, integer, data) > (30 if rule == "8" else 6), layer
    if rule in ("2", "8"):
        check_everywhere(integer, awkward_inputs(integer))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("pixels", "inputs"), [(1, 30000), (9, 2000)])
def test_the_inputs_that_drive_each_sum_furthest(pixels, inputs, rule):
    """Calibration sees sums that nearly cancel, so the shift is as fine as the proof allows."""
    signs = np.sign(noise(8, inputs))
    signs[0], signs[1], signs[2, : inputs // 2], signs[2, inputs // 2 :] = 1, -1, 1, -1
    layer = Conv.from_matrix(
        signs + noise(8, inputs, seed=1) / 20, np.float32([0, 0, 0, 0, 0, 0, -1e9, -1e3])
    )
    graph = Graph({"x": (pixels, inputs)}, (Node("sum", replace(layer, clamp=RELU), ("x",)),), {"y": "sum"})
    quiet = noise(8, pixels, inputs) / 100
    quiet[0, 0, :2] = -1, 1
    integer = compiled(graph, Dataset({"x": quiet}), rule)
    rising = integer.nodes[0].op.matrix.values() > 0
    worst = {"x": np.repeat(np.uint8(255) * np.concatenate([rising, ~rising])[:, None], pixels, 1)}

    (found,) = evaluate_integer(integer, worst, ["sum"]).values()
    lowest, highest = integer.encodings["sum"].limits
    assert [(found[row, 0, row], found[8 + row, 0, row]) for row in range(6)] == [(highest, lowest)] * 6
    check_everywhere(integer, worst)
    if rule in ("2", "3"):
        check(integer, "dual", "cortex-m4", inputs=worst)
        check(integer, "lut", "cortex-m0plus", inputs=worst)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    "step",
    [
        "MatMul(x, bad)",
        "Gemm(x, good, bad)",
        "Add(x, bad)",
        "Mul(x, bad)",
        "Mul(x, one)",
        "Add(x, one)",
        "PRelu(x, bad)",
        "Concat<axis = 1>(x, bad)",
    ],
)
def test_constants_that_are_not_numbers_are_refused_by_layer(step, value, tmp_path):
    bad = np.float32([[1], [value]] if "MatMul" in step else [[1, value]])
    text = f"(float[1, 2] x) => (float[A, B] y) {{ culprit = {step}  y = Relu(culprit) }}"
    path = write_onnx(tmp_path / "m.onnx", text, bad=bad, good=noise(2, 2), one=np.float32(value))
    with pytest.raises(InputError, match=r"(?s)(?=.*'(culprit|y)).*(NaN|infinit)"):
        quantize_graph(import_model(path), load_spec({"bits": 8}), Dataset({"x": noise(8, 1, 2)}))


@pytest.mark.parametrize("masked", [-1e4, -1e9, np.finfo(np.float32).min])
@pytest.mark.parametrize("step", ["Add(scores, mask)", "Where(allowed, scores, lowest)"])
def test_a_mask_before_a_softmax_does_not_stretch_its_range(step, masked, tmp_path):
    allowed = np.tri(6, dtype=bool)
    text = f"""(float[1, 6, 6] x) => (float[6, 6] y) {{
        scores = MatMul(x, w)  kept = {step}  rows = Reshape(kept, shape)  y = Softmax(rows)
    }}"""
    constants = {"mask": np.float32(~allowed * masked), "allowed": allowed, "lowest": np.float32(masked)}
    graph = prepare(write_onnx(tmp_path / "m.onnx", text, w=noise(6, 6), shape=[6, 6], **constants))
    data = Dataset({"x": noise(64, 1, 6, 6)})
    assert fidelity(graph, compiled(graph, data, "8"), data) > 30


def test_a_model_without_weights_can_miss_a_limit(tmp_path):
    model = write_onnx(tmp_path / "m.onnx", "(float[1, 32] x) => (float[1, 32] y) { y = Tanh(x) }")
    [unmet] = sim.compile(model, tmp_path / "out", calib=noise(256, 32), max_error=1e-6).unmet
    assert "(8-bit activations" in unmet or "(16-bit activations" in unmet
