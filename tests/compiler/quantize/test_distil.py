import numpy as np
import pytest

from crumbc.compiler.graph import evaluate
from crumbc.compiler.numerics.arrays import FUNCTIONS, NUMPY
from crumbc.compiler.numerics.window import Window
from crumbc.compiler.ops import Conv, Multiply, Normalize, Pool, PRelu, Rearrange, Recurrence, Resize
from crumbc.compiler.quantize import Allocator, calibrate, distil, quantize
from crumbc.compiler.quantize.samples import Samples
from crumbc.compiler.spec import load_spec
from tests.support.float_graphs import Net, small_classifier

tf = pytest.importorskip("tensorflow")
from crumbc.compiler.quantize.distil.arrays import TensorFlowArrays  # noqa: E402


def every_kind_of_operator():
    net = Net((1, 9, 8, 4))
    for window, groups, depth in [
        (Window((3, 3), (2, 2), padding=((2, 0), (1, 1))), 1, 4),
        (Window((2, 3), dilation=(2, 1), padding=((1, 1), (1, 1))), 2, 4),
        (Window((3, 3), padding=((1, 1), (1, 1))), 8, 1),
        (Window((1, 2), (1, 2)), 8, 1),
    ]:
        net.add(Conv(net.normal(8, *window.kernel, depth) / 3, net.normal(8), window, groups, (-1.0, 2.0)))
    net.add(Resize(np.linspace(0, 3, 6), np.linspace(0, 1, 4)))
    net.add(Pool(Window((2, 2), padding=((0, 1), (0, 1))), maximum=True))
    net.add(Pool(Window((3, 3), padding=((1, 1), (1, 1)))))
    net.add(Multiply(), net.last, net.add(Pool.over(net.shape, False)))
    net.add(PRelu(net.normal(8)))
    net.add(Normalize())
    index = np.pad(Rearrange.positions(net.shape)[0][0, :, ::2], [(0, 0), (0, 0), (0, 4)], constant_values=-1)
    net.add(Rearrange(index, np.ones(1, np.float32)))
    net.add(Recurrence(net.normal(12, 3), net.normal(12), cell="lstm"))
    net.add(Recurrence(net.normal(3, 1), net.normal(3), cell="gru", reverse=True))
    return net


def test_tensorflow_computes_what_numpy_does_and_has_gradients():
    net = every_kind_of_operator()
    graph, x = net.graph(), net.data(3).inputs["x"]
    expected, tensors = evaluate(graph, {"x": x}, graph.shapes), {"x": tf.constant(x)}
    with tf.GradientTape() as tape:
        tape.watch(tensors["x"])
        for node in graph.nodes:
            tensors[node.name] = node.op.run(TensorFlowArrays(), *(tensors[name] for name in node.inputs))
            np.testing.assert_allclose(tensors[node.name], expected[node.name], atol=1e-3, err_msg=node.name)
    assert np.abs(tape.gradient(tensors[net.last], tensors["x"])).max() > 0


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_has_a_twin(name):
    x = np.linspace(0.1, 3, 7, dtype=np.float32)
    binary = name in ("add", "subtract", "multiply", "divide", "power", "maximum", "minimum", "greater")
    arguments = (x, 1.5) if binary else (x,)
    np.testing.assert_allclose(
        TensorFlowArrays().apply(name, *arguments), NUMPY.apply(name, *arguments), 1e-5
    )


def distilled(net, quantizer="auto"):
    spec = load_spec({"bits": 2, "effort": "max", "quantizer": quantizer})
    calibration = calibrate(net.graph(), spec, net.data(600))
    resolved = Allocator(calibration).resolve(spec, 2)
    return quantize(calibration, resolved.with_options(effort="normal")), quantize(calibration, resolved)


@pytest.mark.parametrize("quantizer", ["auto", "msptq"])
def test_distillation_comes_closer_to_the_float_model_on_new_inputs(monkeypatch, quantizer):
    monkeypatch.setattr(distil, "_MOST_STEPS", 1000)
    net = small_classifier(confidence=8)
    plain, better = distilled(net, quantizer)
    before, after = distil.divergences(
        net.graph(), [plain.coded, better.coded], Samples(net.data(500).inputs)
    )
    assert after < 0.9 * before
    assert better.bits_per_weight == 2


def test_a_result_that_is_worse_is_dropped(monkeypatch):
    monkeypatch.setattr(distil, "_MOST_STEPS", 200)
    monkeypatch.setattr("crumbc.compiler.quantize.distil.training._CODE_RATE", 30)
    plain, kept = distilled(small_classifier())
    assert "dropped" in kept.notes[0]
    np.testing.assert_array_equal(plain.coded.nodes[0].op.weights, kept.coded.nodes[0].op.weights)
