"""Chains that run a band at a time give the bytes of the whole layers."""

import numpy as np
import pytest

from crumbc.compiler.lower import FAMILIES
from crumbc.compiler.lower.lowering import Lowering, Stretch
from crumbc.compiler.numerics.window import Window
from crumbc.compiler.ops import Add, Map, Multiply, Pool, PRelu, Reshape, Softmax, X, call
from tests.support.differential import check_program
from tests.support.random_layers import LayerNet


def random_step(net, tensors, is_sequence):
    """Adds a layer that reads the last tensor, and perhaps an earlier one of its size."""
    x, rng = tensors[-1], net.rng
    *pixels, channels = net.shape(x)
    peers = [tensor for tensor in tensors if net.shape(tensor) == net.shape(x)]
    peer, width = peers[rng.integers(len(peers))], int(rng.choice([3, 4, 8]))
    taps, step = int(rng.choice([1, 2, 3, 5])), 1 + int(max(pixels) > 12 and rng.random() < 0.3)
    kernel, stride = ((1, taps), (1, step)) if is_sequence else ((taps, 3), (step, 1))
    dilated = Window(kernel, stride, (2, 1) if taps % 2 else (1, 1)).padded_same(net.shape(x))
    steps = [
        lambda: net.conv(x, width, kernel, stride),
        lambda: net.conv(x, width, kernel, stride, bits=int(rng.choice([8, 16]))),
        lambda: net.conv(x, channels, kernel, stride, groups=channels),
        lambda: net.conv(x, channels, kernel, residual=[peer]),
        lambda: net.conv(x, width, (1, 2) if is_sequence else (2, 1), same=False),
        lambda: net.add(Pool(dilated, maximum=rng.random() < 0.5), x),
        lambda: net.add(Add() if rng.random() < 0.5 else Multiply(), x, peer),
        lambda: net.add(Map(call("tanh", X)), x),
        lambda: net.add(PRelu(net.normal(channels)), x),
        lambda: net.add(Softmax(), x),
        lambda: net.add(Reshape((1, *net.shape(x))), x),
        lambda: net.move(
            lambda a, b: np.concatenate([a[..., :2], b[..., :1], a[..., :1] * 0 - 1], -1),
            x,
            peer,
            constants=[0],
        ),
    ]
    return steps[rng.integers(len(steps))]()


def random_chains(seed, count):
    """A graph of separate chains, some with a side output and some ending in a global mean."""
    net, taps = LayerNet(seed, samples=2), []
    for index in range(count):
        is_sequence = index % 3 == 2
        tensors = [net.input((31, 4) if is_sequence else (19 + index, 3, int(net.rng.choice([1, 4]))))]
        for _ in range(6):
            tensors.append(random_step(net, tensors, is_sequence))
        if index % 2:
            last = net.conv(tensors[-1], 8)
            net.add(Pool.over(net.shape(last)), last)
        elif index % 4:
            taps.append(tensors[3])
    return net.graph(*taps)


def random_schedule(lowering, rng):
    schedule, start = [], 0
    while start < len(lowering.sites):
        stops = [
            stop
            for stop in range(start + 1, min(start + 9, len(lowering.sites) + 1))
            if lowering.chain(start, stop)
        ]
        stop = max(rng.choice(stops, 3)) if stops else start + 1
        plans = [offers[rng.integers(len(offers))].plan for offers in lowering.offers[start:stop]]
        schedule.append(Stretch(start, plans, int(rng.choice([1, 2, 3, 5, 12])) if stops else 0))
        start = int(stop)
    return schedule


@pytest.mark.parametrize(("seed", "family"), list(enumerate(FAMILIES)))
def test_any_schedule_gives_the_same_bytes(seed, family):
    graph = random_chains(seed, 9)
    lowering = Lowering.of(graph, family)
    schedule = random_schedule(lowering, np.random.default_rng(seed))
    assert sum(stretch.stop - stretch.start for stretch in schedule if stretch.height) > 0.9 * len(
        lowering.sites
    )
    check_program(graph, lowering.program(schedule), flags=("-O1",))


def test_the_middle_rounds_share_their_records():
    net = LayerNet()
    net.conv(net.conv(net.conv(net.input((64, 4, 4)), 8, (3, 3)), 8, (3, 3)), 8, (3, 3))
    lowering = Lowering.of(net.graph(), "vector")
    calls = lowering.calls(Stretch(0, lowering.chosen, height=4))
    middle = [
        call for call in calls if call.layer == lowering.sites[1].node.name and call.function != "crumb_move"
    ]
    assert len(middle) == 17
    assert len({call.record for call in middle}) == 3


def test_layers_that_need_their_whole_input_end_a_chain():
    net = LayerNet()
    image = net.conv(net.input((8, 4, 4)), 4)
    net.conv(net.move(lambda x: x[::-1], image), 4)
    net.add(Multiply(), image, net.input((4,)))
    lowering = Lowering.of(net.graph(), "vector")
    assert [lowering.chain(index, index + 1) is not None for index in range(4)] == [True, False, True, False]
