from zipfile import BadZipFile

import numpy as np
import pytest

from crumbc.compiler.graph import Graph, Node, evaluate_integer, predict
from crumbc.compiler.graph.storage import dump_graph, load_graph
from crumbc.compiler.ops import Recurrence
from crumbc.compiler.pipeline import prepare
from crumbc.sim.native.values import stored_inputs
from tests.support.example import MODEL, noise_for, quantized, stateful_graph


def recurrent_graph():
    weights = np.float32(np.random.default_rng(0).normal(0, 0.3, (16, 4)))
    return Graph({"x": (3, 16)}, (Node("y", Recurrence(weights, np.zeros(16, "f")), ("x",)),), {"y": "y"})


@pytest.mark.parametrize("make", [stateful_graph, lambda: prepare(MODEL), recurrent_graph])
def test_stored_graphs_compute_the_same_and_store_the_same(make):
    model = quantized(make())
    source, integer = (load_graph(*dump_graph(graph)) for graph in (model.source, model.integer))
    real = noise_for(source, 3)
    stored, tensors = stored_inputs(integer, real), integer.shapes
    np.testing.assert_equal(predict(source, real), predict(model.source, real))
    np.testing.assert_equal(
        evaluate_integer(integer, stored, tensors), evaluate_integer(model.integer, stored, tensors)
    )
    assert dump_graph(integer) == dump_graph(model.integer)


def test_damage_and_foreign_classes_are_refused():
    text, arrays = dump_graph(stateful_graph())
    for damaged in [
        (text[:-9], arrays),
        (text, arrays[:-99]),
        (text.replace('"Conv"', '"Popen"'), arrays),
        ("1", arrays),
    ]:
        with pytest.raises((BadZipFile, KeyError, ValueError)):
            load_graph(*damaged)
