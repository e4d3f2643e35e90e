"""Real model files against their own frameworks."""

import numpy as np
import pytest

from crumbc.compiler.graph import predict
from crumbc.compiler.importers import import_model
from crumbc.compiler.importers.reference import random_inputs
from tests.support.model_files import (
    FLOAT_DB,
    against_interpreter,
    below,
    kinds,
    load_keras,
    noise_for,
    run_keras,
    sqnr,
)
from tests.support.needs import shared


@pytest.mark.parametrize(
    "name",
    [
        "models/kws_dscnn/kws_float.tflite",
        "models/vww_mobilenet/vww_float.tflite",
        "models/ad_autoencoder/ad_float.tflite",
        "wild/magic_wand_float.tflite",
        "wild/mnist_lstm_float.tflite",
        "wild/mnist_pytorch.onnx",
        "wild/gtcrn_stream.onnx",
    ],
)
def test_float_files(name):
    assert not below(FLOAT_DB, against_interpreter(shared(name), import_model(shared(name))))


@pytest.mark.parametrize(
    "name",
    [
        "models/kws_dscnn/kws.h5",
        "wild/har_lstm.keras",
        "wild/silabs_autoencoder.h5",
        "wild/tinymaix_mnist_resnet.h5",
    ],
)
def test_keras_files(name):
    graph = import_model(shared(name))
    inputs = noise_for(graph)
    expected = run_keras(load_keras(shared(name)), graph, inputs)
    assert not below(FLOAT_DB, {key: sqnr(expected[key], y) for key, y in predict(graph, inputs).items()})


@pytest.mark.parametrize(
    ("name", "data", "scale", "least_db"),
    [
        ("kws_dscnn/kws_int8", "kws", 1, 20),
        ("kws_dscnn/kws_dynamic_range", "kws", 1, 22),
        ("ic_resnet8/ic_int8", "cifar10", 1, 20),
        ("vww_mobilenet/vww_int8", "vww", 1 / 255, 25),
        ("ad_autoencoder/ad_int8", "ad", 1, 35),
    ],
)
def test_quantized_files_on_real_data(name, data, scale, least_db):
    """The difference is the interpreter's own rounding, which the float graph does not have."""
    path = shared(f"models/{name}.tflite")
    graph = import_model(path)
    ((key, shape),) = graph.inputs.items()
    x = (np.load(shared(f"data/{data}/calib.npz"))["x"][:24] * scale).astype(np.float32).reshape(-1, *shape)
    assert not below(least_db, against_interpreter(path, graph, {key: x}))


@pytest.mark.parametrize(
    ("name", "states", "least_db"),
    [
        ("dtln_noise_suppression_int8", 4, 20),
        ("arm_kws_lstm_s_int8", 0, 15),
        ("mcunet_detection_int8", 0, 30),
    ],
)
def test_quantized_files_on_noise(name, states, least_db):
    path = shared(f"wild/{name}.tflite")
    graph = import_model(path)
    assert len(graph.states) == states
    assert not below(least_db, against_interpreter(path, graph, random_inputs(graph)))


def test_a_relu6_that_only_the_range_implies_is_kept():
    first = import_model(shared("wild/mobilenet_v1_025_uint8.tflite")).nodes[0]
    assert first.op.clamp == pytest.approx((0, 6), abs=1e-3)


def test_an_unrolled_lstm_becomes_one_loop():
    assert kinds(import_model(shared("wild/arm_kws_lstm_s_int8.tflite"))) == {
        "dense": 2,
        "lstm": 1,
        "softmax": 1,
    }


def test_a_channels_first_detector_moves_data_only_where_it_must():
    """Its input, its one concatenation of channels, and its two outputs."""
    assert kinds(import_model(shared("wild/ultraface_rfb_320.onnx")))["rearrange"] == 4


def test_layers_keep_the_names_that_their_authors_gave_them():
    graph = import_model(shared("models/ic_resnet8/ic_float.tflite"))
    weighted = [node.name for node in graph.nodes if node.op.kind in ("conv", "dense")]
    assert sorted(weighted) == ["conv2d", *(f"conv2d_{number}" for number in range(1, 9)), "dense"]
