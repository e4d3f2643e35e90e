"""On one dense layer, where plain numpy can say what every figure must be."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from crumbc.compiler.errors import InputError
from crumbc.compiler.pipeline import prepare
from crumbc.compiler.spec import load_spec
from crumbc.sim.studies import study_formats, study_layers, study_quantizers, study_support, subject
from tests.support.float_graphs import Net
from tests.support.model_files import sqnr
from tests.support.needs import shared

THESIS = {"quantizer": "uniform", "bits": 2, "normalisation": "layer"}


@pytest.fixture(autouse=True)
def graphs_as_models(monkeypatch):
    monkeypatch.setattr(subject, "prepare", lambda graph, spec: graph)


def network(*widths):
    net = Net((1, 40))
    for width in widths:
        net.conv(width, dense=True, name=f"$\\{width}$")
    x, ops = net.normal(400, 40), [node.op for node in net.nodes]
    return net.graph(), x, ops, forward(x, ops, [op.rows for op in ops]).argmax(1)


def forward(x, ops, matrices):
    for op, rows in zip(ops, matrices, strict=True):
        x = x @ rows.T + op.bias
    return x


def uniform(rows, support):
    step = support / 2 * rows.std()
    return (np.clip(np.floor((rows - rows.mean()) / step), -2, 1) + 0.5) * step + rows.mean()


def test_support(tmp_path):
    graph, x, (op,), y = network(8)
    study = study_support(graph, (x, y), THESIS, 7, (1, 4))
    for row in study.tables["points"].rows:
        rounded = uniform(op.rows, row["support"])
        assert row["experimental_sqnr"] == pytest.approx(sqnr(op.rows, rounded), abs=1e-3)
        assert row["score"] == pytest.approx(np.mean(forward(x, [op], [rounded]).argmax(1) == y))
        assert row["inside"] == np.mean(np.abs(op.rows - op.rows.mean()) <= row["support"] * op.rows.std())
    best = study.tables["optima"].rows
    assert best[0]["support"] == 2 and best[2]["score"] == max(study.tables["points"].values("score"))
    report, plot = study.save(tmp_path / "out")
    assert json.loads(report.read_text())["optima"] == best and Image.open(plot).format == "PNG"


def test_layers(tmp_path):
    graph, x, ops, y = network(16, 5)
    study = study_layers(graph, (x, y), THESIS | {"support": 2})
    first_only = np.mean(forward(x, ops, [uniform(ops[0].rows, 2), ops[1].rows]).argmax(1) == y)
    first, second = study.tables["layers"].rows
    assert first["alone_quantized"] == second["alone_float"] == pytest.approx(first_only)
    assert second["mean_bits_alone_float"] == pytest.approx((640 * 2 + 80 * 32) / 720)
    assert "$\\16$" in study.save(tmp_path / "out", "svg")[1].read_text()


def test_formats(tmp_path):
    graph, x, (op,), y = network(8)
    study = study_formats(graph, (x, y))
    rounded = [np.clip(np.rint(op.rows * 2**n), -(2**n), 2**n - 1) / 2**n for n in range(16)]
    scores = [np.mean(forward(x, [op], [rows]).argmax(1) == y) for rows in rounded]
    assert study.tables["widths"].values("relative", format="fixed-point") == pytest.approx(scores)
    fewest = study.facts["fewest_bits"]["fixed-point"]
    assert scores[fewest - 2] <= 0.99 < min(scores[fewest - 1 :])
    ElementTree.parse(study.save(tmp_path / "out", "svg")[1])


def test_quantizers_with_and_without_a_model(tmp_path):
    designs = study_quantizers().tables["designs"]
    assert designs.values("sqnr", quantizer="lloyd-max") == pytest.approx([7.5401, 12.6379], abs=1e-4)
    assert designs.values("bits", quantizer="sptq") == [2] and not designs.values("bits", quantizer="kmeans")
    graph, x, (op,), y = network(8)
    study = study_quantizers(graph, (x, y), THESIS | {"support": 2}, ["uniform", "kmeans"])
    plain, fitted = study.tables["model"].values("sqnr")
    assert fitted > plain == pytest.approx(sqnr(op.rows, uniform(op.rows, 2)), abs=1e-3)
    assert len(study.save(tmp_path / "out")) == 5


def test_a_regression_is_scored_by_its_outputs():
    graph, x, (op,), _ = network(3)
    study = study_layers(graph, x, THESIS | {"support": 2})
    wanted, found = forward(x, [op], [op.rows]), forward(x, [op], [uniform(op.rows, 2)])
    errors = np.sqrt(np.square(found - wanted).mean(0)) / wanted.std(0)
    assert study.facts["metric"] == "output fidelity"
    assert study.facts["all_quantized"] == pytest.approx(1 - errors.max(), abs=1e-4)


def test_impossible_studies():
    graph, x, _, _ = network(3)
    with pytest.raises(InputError, match="kmeans has no support"):
        study_support(graph, x, {"quantizer": "kmeans"})
    with pytest.raises(InputError, match="defined for 2 bits"):
        study_quantizers(quantizers=["sptq"], bits=[3])
    with pytest.raises(InputError, match="'max' needs a model"):
        study_quantizers(spec={"support": "max"})


def test_a_posit_keeps_its_own_scale():
    graph, x, (op,), y = network(8)
    found = study_formats(graph, (x, y)).tables["widths"].values("sqnr", format="posit")
    assert np.abs(op.rows).max() < 1  # where posits with no exponent bits are evenly spaced
    expected = [sqnr(op.rows, np.rint(op.rows * 2.0**n) / 2**n) for n in range(15)]
    assert found == pytest.approx(expected, abs=0.01)


def test_posits_gain_from_every_bit_on_a_real_model():
    graph = prepare(shared("models/har_cnn1d/har_cnn1d.keras"), load_spec(None))
    study = study_formats(graph, np.load(shared("data/har/test.npz"))["x"][:8])
    found = study.tables["widths"].values("sqnr", format="posit")
    assert found[-1] >= 74 and np.diff(found[6:]) == pytest.approx(6.02, abs=0.2)
