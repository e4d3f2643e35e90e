from dataclasses import replace

import numpy as np
import pytest

from crumbc.compiler.graph import Node, evaluate_integer
from crumbc.compiler.lower.channel_padding import pad_channels
from crumbc.compiler.numerics.window import Window
from crumbc.compiler.ops import IntMap, IntMaxPool, IntReshape
from tests.support.random_convs import ConvNet, Layer, random_net


def padded(net, unit):
    """The padded graph, once it is seen to give the same outputs."""
    graph = pad_channels(net.graph(), unit)
    outputs = evaluate_integer(graph, net.inputs, graph.outputs.values())
    for label, tensor in graph.outputs.items():
        np.testing.assert_array_equal(outputs[tensor], net.values[label], strict=True)
    return graph


def append(net, op, source):
    name = f"y{len(net.nodes)}"
    net.nodes.append(Node(name, op, (source,)))
    net.values[name], net.encodings[name] = op.run(net.values[source]), net.encodings[source]
    return name


@pytest.mark.parametrize("unit", [4, 8])
def test_random_chains_keep_their_outputs(unit):
    net = random_net(seed=unit, cases=0, chains=30)
    assert padded(net, unit).shapes != net.graph().shapes


def test_padding_passes_a_pool_and_is_absorbed_after_flattening():
    net = ConvNet(seed=1)
    features = net.conv(net.input((6, 6, 3)), Layer(6, kernel=(3, 3), out_zero=100))
    pooled = append(net, IntMaxPool(Window((2, 2), (2, 2))), features)
    flat = append(net, IntReshape((54,)), pooled)
    last = net.conv(flat, Layer(5))
    shapes = padded(net, 4).shapes
    assert [shapes[name] for name in (features, pooled, flat, last)] == [(6, 6, 8), (3, 3, 8), (72,), (5,)]


def test_a_function_that_moves_the_zero_point_is_not_padded():
    net = ConvNet(seed=2)
    layer = Layer(6, kernel=(3, 3))
    mapped = append(net, IntMap(np.arange(256, dtype=np.uint8)[::-1]), net.conv(net.input((4, 4, 3)), layer))
    net.conv(mapped, replace(layer, channels=8))
    assert padded(net, 4).shapes == net.graph().shapes
