from dataclasses import replace

import numpy as np
import pytest

from crumbc.compiler.data import Dataset
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import Graph, State, evaluate_integer, predict
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.ops import Add, Map
from crumbc.compiler.ops.expression import X, call
from crumbc.compiler.pipeline import quantize_graph
from crumbc.compiler.quantize.synthetic import synthesize
from crumbc.compiler.spec import load_spec
from tests.support.float_graphs import RELU, Net, small_classifier
from tests.support.model_files import sqnr


def quantized(graph, data, degraded=None, **keys):
    return quantize_graph(graph, load_spec(keys), data, degraded)


def outputs(result, inputs):
    graph = result.integer
    tensor = graph.outputs["y"]
    stored = evaluate_integer(graph, {"x": graph.codec("x").encode(inputs["x"])}, [tensor])
    return graph.codec(tensor).decode(stored[tensor])


def fidelity(graph, result, data):
    return sqnr(predict(graph, data.inputs)["y"], outputs(result, data.inputs))


def regressor():
    net = Net((1, 24))
    for channels in (48, 48):
        net.conv(channels, dense=True, clamp=RELU)
    net.conv(5, dense=True)
    return net


def test_more_bits_give_less_error_on_new_inputs():
    net = small_classifier()
    graph, calib, test = net.graph(), net.data(300), net.data(100)
    scores = [fidelity(graph, quantized(graph, calib, bits=bits), test) for bits in (2, 3, 8)]
    assert scores[0] > 12
    assert scores[1] > scores[0] + 2
    assert scores[2] > 30


@pytest.mark.parametrize("quantizer", ["auto", "msptq"])
def test_compensation_beats_thresholds(quantizer):
    net = small_classifier()
    graph, calib, test = net.graph(), net.data(300), net.data(100)
    plain, compensated = (
        fidelity(graph, quantized(graph, calib, bits=2, quantizer=quantizer, rounding=rounding), test)
        for rounding in ("thresholds", "compensated")
    )
    assert compensated > plain + 4


def test_the_resolved_spec_reproduces_the_result(tmp_path):
    net = small_classifier()
    graph, calib = net.graph(), net.data(200)
    first = quantized(graph, calib, bits=2.6, seed=3, holdout=0.2)
    (tmp_path / "spec.toml").write_text(first.spec.to_toml())
    again = quantized(graph, calib, **load_spec(tmp_path / "spec.toml").model_dump())
    np.testing.assert_array_equal(outputs(first, calib.inputs), outputs(again, calib.inputs))


def test_a_stated_normalisation_holds_under_compensation():
    net = regressor()
    result = quantized(net.graph(), net.data(200), bits=2, quantizer="msptq", normalisation="layer")
    matrix = result.integer.nodes[0].op.matrix
    assert matrix.codebook.tolist() == [-4, -1, 1, 4]
    assert len(set(matrix.scale)) == 1


def test_a_regression_output_gets_16_bits_only_where_8_would_show():
    net = regressor()
    graph, calib = net.graph(), net.data(500)
    assert [quantized(graph, calib, bits=bits).integer.encodings[net.last].bits for bits in (2, 8)] == [8, 16]


@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_bytes_pass_into_the_model_as_they_are(scale):
    net = regressor()
    pixels = net.rng.integers(3, 250, (100, 1, 24))
    result = quantized(net.graph(), Dataset({"x": (pixels * scale).astype(np.float32)}))
    encoding = result.integer.encodings["x"]
    assert encoding.scale == pytest.approx(scale)
    assert encoding.zero == 0


def test_without_data_a_range_is_enough():
    net = small_classifier()
    with pytest.raises(InputError, match="--input-range"):
        quantized(net.graph(), None)
    result = quantized(net.graph(), None, input_range=(-4, 4))
    assert fidelity(net.graph(), result, net.data(100)) > 25
    assert "no calibration data" in result.notes[0]


def test_a_quantized_file_keeps_its_input_encoding():
    graph = replace(regressor().graph(), encodings={"x": Encoding(0.03, 120)})
    assert quantized(graph, None).integer.encodings["x"] == Encoding(0.03, 120)


def test_degraded_inputs_are_made_up_for():
    net = regressor()
    graph, calib, test = net.graph(), net.data(1000), net.data(200)
    aim = predict(graph, test.inputs)["y"]
    naive, adapted = (
        sqnr(aim, outputs(quantized(graph, calib, degraded), {"x": test.inputs["x"] * 0.6}))
        for degraded in (None, {"x": calib.inputs["x"] * np.float32(0.6)})
    )
    assert adapted > naive + 10


def test_shared_weights_get_one_set_of_codes_and_count_once():
    net = Net((1, 16))
    net.conv(16, dense=True, clamp=RELU)
    net.add(net.nodes[0].op)
    net.conv(16, dense=True, name="last")
    result = quantized(net.graph(), net.data(200), layers={"last": {"bits": 8}}, bits=5)
    first, second = (node.op.matrix for node in result.integer.nodes[:2])
    assert result.bits_per_weight == 5
    np.testing.assert_array_equal(first.codes, second.codes)


def test_state_is_carried_from_run_to_run():
    net = Net((1, 8))
    net.conv(8, dense=True)
    net.add(Add((1, 0.7)), net.last, "memory")
    net.add(Map(call("tanh", X)))
    states = {"memory": State(np.zeros((1, 8), np.float32), net.last)}
    graph = Graph({"x": (1, 8)}, tuple(net.nodes), {"y": net.last}, states)
    assert fidelity(graph, quantized(graph, net.data(300)), net.data(100)) > 30


@pytest.mark.parametrize("size", [1e-25, 1e25])
def test_the_size_of_the_numbers_does_not_matter(size):
    net = regressor()
    last = net.nodes[-1].op
    graph = net.graph().with_ops(
        {net.last: replace(last, weights=last.weights * size, bias=last.bias * size)}
    )
    calib, test = net.data(300), net.data(100)
    usual = fidelity(net.graph(), quantized(net.graph(), calib, bits=3), test)
    assert fidelity(graph, quantized(graph, calib, bits=3), test) == pytest.approx(usual, abs=1.5)


@pytest.mark.parametrize("bits", [2, 8])
@pytest.mark.parametrize("weight", [0, 0.25])
def test_a_layer_of_equal_weights_is_no_trouble(bits, weight):
    net = regressor()
    net.nodes[1].op.weights[...] = weight
    assert fidelity(net.graph(), quantized(net.graph(), net.data(200), bits=bits), net.data(50)) > 15


def test_made_up_inputs_do_not_bend_the_weights_of_a_quantized_file():
    """Real inputs fill a small part of this input range, so made-up ones saturate the hidden layers."""
    net = regressor()
    data = net.data(200)
    ranges = quantized(net.graph(), data).integer.encodings | {"x": Encoding(0.3, 128)}
    result = quantized(replace(net.graph(), encodings=ranges), None, bits=4)
    assert sqnr(predict(net.graph(), data.inputs)["y"], predict(result.coded, data.inputs)["y"]) > 14


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1,), (1, 1), (1, 40), (1, 30, 2), (1, 20, 20, 3), (1, 3, 20, 20)])
def test_made_up_inputs_spread_over_their_range(shape):
    samples = synthesize(shape, (-1, 3), 200, np.random.default_rng(0))
    assert -1 <= samples.min() < -0.3
    assert 1 < samples.max() <= 3
    assert len(np.unique(samples)) > 150
