"""The check against a format's own interpreter passes right graphs and stops wrong ones."""

from dataclasses import replace

import pytest

from crumbc.compiler.errors import InputError
from crumbc.compiler.importers import check_against_source, import_model
from crumbc.compiler.importers.build import windows
from crumbc.compiler.importers.workers import WorkerFailed, run_worker
from tests.support.model_files import write_onnx
from tests.support.needs import shared


@pytest.mark.parametrize(
    "name", ["wild/mnist8_cntk.onnx", "models/ic_resnet8/ic_float.tflite", "models/ic_resnet8/ic_int8.tflite"]
)
def test_padding_on_the_wrong_side_is_caught(name, monkeypatch):
    assert "The import matches" in check_against_source(shared(name), import_model(shared(name)))
    right = windows.Sliding.window

    def shifted(*arguments):
        window = right(*arguments)
        rows, (left, right_side) = window.padding
        return replace(window, padding=(rows, (left + right_side, 0)))

    monkeypatch.setattr(windows.Sliding, "window", shifted)
    with pytest.raises(InputError, match="compute different values at"):
        check_against_source(shared(name), import_model(shared(name)))


def test_the_graph_that_is_given_is_the_one_that_is_checked():
    path = shared("wild/hello_world_int8.tflite")
    graph = import_model(path)
    *nodes, last = graph.nodes
    wrong = replace(last, op=replace(last.op, bias=last.op.bias + 0.01))
    with pytest.raises(InputError, match="compute different values"):
        check_against_source(path, replace(graph, nodes=(*nodes, wrong)))


def test_a_file_that_its_interpreter_refuses_goes_ahead_unchecked():
    path = shared("wild/person_detect_int8.tflite")
    assert "unchecked: LiteRT cannot run this file" in check_against_source(path, import_model(path))


def test_the_interpreters_complaint_names_no_folder(tmp_path):
    path = write_onnx(tmp_path / "mistyped.onnx", "(float[1,4] x) => (float[] y) { y = ArgMax<axis=1>(x) }")
    note = check_against_source(path, import_model(path))
    assert "cannot run this file" in note and " mistyped.onnx" in note


def test_the_note_says_when_a_fused_lstm_keeps_no_state():
    for name, is_reset in [("mnist_lstm_float", True), ("dtln_noise_suppression_int8", False)]:
        path = shared(f"wild/{name}.tflite")
        assert ("start from zero" in check_against_source(path, import_model(path))) == is_reset


def test_a_worker_that_takes_too_long_is_stopped():
    with pytest.raises(WorkerFailed, match="no answer"):
        run_worker("hdf5", {}, [], seconds=0.001)
