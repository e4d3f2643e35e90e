"""Models that were trained at low bits keep their levels and scales, from the file to the integer graph."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from crumbc import sim
from crumbc.compiler.graph import predict
from crumbc.compiler.ops import IntConv, Weighted
from crumbc.compiler.pipeline import compile_model, prepare
from tests.support.model_files import noise, sqnr, write_onnx
from tests.support.needs import shared

F = np.float32
NETWORK = """(float[1,3,8,8] x) => (float[1,5] y) {
    scaled = Mul(x, gains)
    w1 = DequantizeLinear<axis = 0>(q1, s1)  c1 = Conv(scaled, w1)
    normal = BatchNormalization(c1, gamma, beta, beta, variance)  a1 = Relu(normal)
    w2 = DequantizeLinear<axis = 0>(q2, s2)  c2 = Conv<group = 8>(a1, w2)  a2 = Relu(c2)
    flat = Flatten(a2)
    w3 = DequantizeLinear(q3, s3)  c3 = Gemm<transB = 1>(flat, w3)
    y = MatMul(c3, free)
}"""


def trained(path, levels):
    """The channels' sizes differ widely, which would otherwise be evened out."""
    pick = np.random.default_rng(0).choice
    codes = {"q1": (8, 3, 3, 3), "q2": (8, 1, 3, 3), "q3": (6, 128)}
    codes = {name: pick(levels, shape).astype(np.int8) for name, shape in codes.items()}
    sizes = {
        "s1": np.geomspace(0.03, 0.3, 8, dtype=F),
        "s2": np.geomspace(0.3, 0.1, 8, dtype=F),
        "s3": F(0.02),
    }
    norm = {"gamma": np.abs(noise(8)) + F(0.5), "beta": noise(8) / 9, "variance": np.ones(8, F)}
    gains = F([1, 2, 3]).reshape(3, 1, 1)
    return write_onnx(path, NETWORK, **codes, **sizes, **norm, gains=gains, free=noise(6, 5)), codes


def matrices(quantized):
    return [node.op.matrix for node in quantized.integer.nodes if isinstance(node.op, IntConv)]


@pytest.mark.parametrize(
    ("levels", "bits"), [([-1, 1], 1), ([-1, 0, 1], 2), (range(-4, 4), 3), (range(-7, 8), 4)]
)
@pytest.mark.parametrize("has_data", [True, False])
def test_the_integer_weights_are_the_files_own_times_one_number_a_channel(levels, bits, has_data, tmp_path):
    path, codes = trained(tmp_path / "m.onnx", levels)
    spec, data = ({}, noise(32, 3, 8, 8)) if has_data else ({"input_range": (-3, 3)}, None)
    quantized, _ = compile_model(path, spec, data)
    assert [it.bits for it in matrices(quantized)] == [bits, bits, bits, 8]
    assert "keep it, in 3 of 4 layers" in quantized.notes[0]
    for matrix, own in zip(matrices(quantized), codes.values(), strict=False):
        ours = matrix.values() / np.abs(matrix.values()).max(1, keepdims=True)
        theirs = own.reshape(len(own), -1) / np.abs(own).reshape(len(own), -1).max(1, keepdims=True)
        # Channels and columns may come in another order.
        rows = [sorted(np.sort(it).round(2).tolist()) for it in (ours, theirs)]
        np.testing.assert_allclose(*rows, atol=0.011 if bits == 1 else 0)


def test_fewer_bits_than_the_grid_has_are_given_when_asked_for(tmp_path):
    path, _ = trained(tmp_path / "m.onnx", range(-7, 8))
    quantized, _ = compile_model(path, {"bits": 2}, noise(32, 3, 8, 8))
    assert quantized.bits_per_weight == 2 and "were rounded again" in quantized.notes[0]


@pytest.mark.parametrize("levels", [[-1, 1], [-1, 0, 1]])
@pytest.mark.parametrize("bits", [4, 7])
def test_a_grid_in_a_wider_code_leaves_no_level_far_beyond_its_weights(levels, bits, tmp_path):
    path, _ = trained(tmp_path / "m.onnx", levels)
    rules = {node.name: {"bits": bits} for node in prepare(path).nodes if isinstance(node.op, Weighted)}
    quantized, _ = compile_model(path, {"layers": rules}, noise(32, 3, 8, 8))
    for matrix in matrices(quantized)[:3]:
        sizes = np.abs(matrix.values()).max(1, keepdims=True)
        assert matrix.bits == bits and np.unique((matrix.values() / sizes).round(1)).tolist() == levels
        ends = matrix.codebook[[0, -1]].astype(int) * matrix.scale[:, None] + matrix.offset[:, None]
        assert (np.abs(ends) <= 3 * sizes).all()


def test_the_resolved_spec_gives_the_same_build(tmp_path):
    path, data = trained(tmp_path / "m.onnx", [-1, 1])[0], noise(32, 3, 8, 8)
    quantized, code = compile_model(path, {"bits": 1.3}, data)
    assert compile_model(path, quantized.spec, data)[1].files == code.files


@pytest.mark.parametrize(
    "rounding",
    [
        "q = QuantizeLinear<output_dtype = 21>(r, step) a = DequantizeLinear(q, step)",
        "q = QuantizeLinear<output_dtype = 22>(h, step) a = DequantizeLinear(q, step)",
        "q = QuantizeLinear(r, step) c = Clip(q, low, high) a = DequantizeLinear(c, step)",
    ],
)
def test_activations_of_a_few_bits_are_rounded_where_the_model_rounds_them(rounding, tmp_path):
    text = f"(float[1,16] x) => (float[1,32] a) {{ h = MatMul(x, w) r = Relu(h) {rounding} }}"
    weights = np.random.default_rng(0).integers(-2, 2, (16, 32)).astype(F) * F(0.173)
    path = write_onnx(
        tmp_path / "m.onnx", text, 21, w=weights, step=F(0.31), low=np.uint8(0), high=np.uint8(7)
    )
    x = np.random.default_rng(1).integers(0, 256, (64, 1, 16)).astype(F) / 128 - 1
    sim.compile(path, tmp_path / "out", calib=x, bits=2)
    expected = np.stack([ReferenceEvaluator(onnx.load(path)).run(None, {"x": it})[0] for it in x])
    assert np.mean(np.abs(sim.run(tmp_path / "out", x)["a"] - expected) > 0.01) < 0.003


@pytest.mark.parametrize("inputs", [96, 80])
def test_a_scale_for_each_block_is_kept(inputs, tmp_path):
    codes, scales = np.random.default_rng(0).integers(-8, 8, (inputs, 7)), np.abs(noise(3, 7)) + F(0.1)
    body = "w = DequantizeLinear<axis = 0, block_size = 32>(q, s) h = Gemm(x, w, b) y = Relu(h)"
    text = f"(float[2,{inputs}] x) => (float[2,7] y) {{ {body} }}"
    path = write_onnx(tmp_path / "m.onnx", text, 21, q=codes.astype(np.int8), s=scales, b=noise(7) * 20)
    x = noise(64, 2, inputs)
    expected = np.maximum(x @ (codes * scales.repeat(32, 0)[:inputs]) + noise(7) * 20, 0)
    assert sqnr(expected, predict(prepare(path), {"x": x})["y"]) > 100
    assert sim.compile(path, tmp_path / "out", calib=x, bits=8).bits_per_weight == 4
    assert sqnr(expected, sim.run(tmp_path / "out", x)["y"]) > 33


@pytest.mark.parametrize(
    ("case", "bits"), [("qdq_2_bit", 2), ("qonnx_2_bit", 2), ("tflite_int2", 2), ("tflite_blockwise", 4)]
)
def test_files_of_each_format_by_default(case, bits, tmp_path):
    folder = shared(f"cases/formats/{case}")
    report = sim.compile(next(folder.glob("model.*")), tmp_path, calib=folder / "calib.npz")
    (expected,), (actual,) = (
        np.load(folder / "expected.npz").values(),
        sim.run(tmp_path, folder / "test.npz").values(),
    )
    assert report.bits_per_weight == bits and sqnr(expected, actual.reshape(expected.shape)) > 35
