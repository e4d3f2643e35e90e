"""States keep their values from run to run. Each check runs its samples one after another."""

import numpy as np
import pytest

from crumbc.compiler.ops import Add, Recurrence
from tests.support.differential import check
from tests.support.random_layers import LayerNet


def sliding_window(net):
    history, frame = net.state((5, 3)), net.input((2, 3))
    window = net.move(lambda old, new: np.concatenate([old, new]), history, frame)
    net.conv(window, 4, (1, 7), same=False)
    net.update(history, net.move(lambda x: x[2:], window))


def streaming_lstm(net):
    hidden, cell = net.state((6,), 16), net.state((6,), 16)
    op = Recurrence(net.normal(24, 6, spread=0.3), net.normal(24), with_cell=True)
    rows = net.add(op, net.conv(net.input((1, 5)), 24, bits=16), hidden, cell)
    net.update(hidden, net.move(lambda x: x[0], rows, bits=16))
    net.update(cell, net.move(lambda x: x[1], rows, bits=16))
    net.conv(net.move(lambda x: x[0], rows), 3)


def swapping(net):
    """Each state takes the other's value, and an output shows part of one as it was before."""
    first, second = net.state((8,)), net.state((8,))
    net.encodings[second] = net.encodings[first]
    net.update(first, second)
    net.update(second, first)
    net.move(lambda x: x[4:], first)
    net.add(Add(), second, net.input((8,)))


@pytest.mark.parametrize(("core", "family"), [("host", "vector"), ("cortex-m0plus", "lut")])
def test_states_carry_over(core, family):
    net = LayerNet()
    for build in (sliding_window, streaming_lstm, swapping):
        build(net)
    check(net.graph(), family, core, inputs=net.stored_inputs())
