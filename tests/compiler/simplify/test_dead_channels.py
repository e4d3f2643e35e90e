import numpy as np
import pytest

from crumbc.compiler.graph import predict
from crumbc.compiler.importers import import_model
from crumbc.compiler.numerics.window import Window
from crumbc.compiler.ops import Pool
from crumbc.compiler.quantize.sharing import count_weights
from crumbc.compiler.simplify import simplify
from tests.support.float_graphs import RELU, Net
from tests.support.needs import shared


def channels_left(net):
    graph, inputs = net.graph(), net.data(8).inputs
    smaller = simplify(graph)
    np.testing.assert_allclose(predict(smaller, inputs)["y"], predict(graph, inputs)["y"], atol=1e-4)
    return smaller.shapes[net.nodes[0].name][-1]


def with_dead_filters():
    """Channels 0 and 1 are always 0, and channel 2 is always 1."""
    net = Net((1, 6, 6, 3))
    net.conv(8, 3, clamp=RELU)
    net.nodes[0].op.weights[:3] = 1e-30
    net.nodes[0].op.bias[:3] = -1, 0, 1
    return net


@pytest.mark.parametrize(("kernel", "same", "left"), [(1, False, 5), (3, False, 5), (3, True, 6)])
def test_constants_go_into_the_readers_bias_unless_it_pads_them(kernel, same, left):
    net = with_dead_filters()
    net.conv(4, kernel, same=same)
    assert channels_left(net) == left


def test_a_constant_that_padding_makes_uneven_stays():
    net = with_dead_filters()
    net.conv(8, 3, groups=8)
    net.conv(4)
    assert channels_left(net) == 6


def test_channels_are_followed_through_pooling_and_flattening():
    net = with_dead_filters()
    net.add(Pool(Window((2, 2), (2, 2)), maximum=True))
    net.flatten()
    net.conv(4, dense=True)
    net.nodes[-1].op.weights[..., 7::8] = 0
    assert channels_left(net) == 4


def test_the_mobilenet_keeps_the_weights_that_the_prototype_counted():
    assert count_weights(simplify(import_model(shared("models/vww_mobilenet/vww_float.tflite")))) == 29_580
