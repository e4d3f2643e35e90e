"""The paths of the kernels for cores with SMLAD that random layers seldom reach."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest

from crumbc.compiler.lower.program import Symbol, walk
from tests.support.differential import check
from tests.support.random_convs import ConvNet, Layer

BUILDS = [("host", "gcc"), ("cortex-m4", "gcc"), ("cortex-m4", "clang")]


def symbols(program):
    inner = {value.name for call in program.calls for value in walk(call.record) if isinstance(value, Symbol)}
    return inner | {call.function for call in program.calls}


def loaded_input(net, shape, mean, zero=0):
    """An input whose first two samples stray about `mean` from its zero point."""
    name = net.input(shape, zero=zero)
    for sample, density in enumerate((1, 0.3)):
        values = net.rng.exponential(mean / density, shape) * (net.rng.random(shape) < density)
        signs = net.rng.choice([-1, 1], shape) if zero else 1
        net.values[name][sample] = np.clip(zero + signs * values, 0, 255)
    return name


@cache
def depthwise_net():
    net, sides = ConvNet(seed=1), [(0, 0), (0, 1), (1, 0), (1, 1)]
    sizes = [(2, 2), (3, 3), (4, 3), (3, 4), (5, 6), (6, 5), (11, 4), (4, 13), (7, 10)]
    for index, (size, stride, down, across) in enumerate(product(sizes, (1, 2), sides, sides)):
        fits = all(length + sum(pads) >= 3 for length, pads in zip(size, (down, across), strict=True))
        if fits and (stride == 2 or across == (1, 1)) and (stride == 1 or index % 3 == 0):
            channels, bits = (2, 3, 19)[index % 7 % 3], 1 + index % 11 % 8
            layer = Layer(
                channels, (3, 3), (stride, stride), padding=(down, across), groups=channels, bits=bits
            )
            net.conv(net.input((*size, channels)), layer)
    return net


@cache
def lanes_net():
    net = ConvNet(seed=2)
    for bits, mean, zero, depth in product((2, 3), (6, 20, 45), (0, 120), (12, 40)):
        layer = Layer(12, (3, 3), bits=bits, extreme=True)
        source = loaded_input(net, (3, 5 + depth % 3, depth), mean, zero)
        net.conv(source, layer, net.input((*net.shape(source)[:2], 12)) if mean == 20 else None)
        net.conv(loaded_input(net, (1, 7, 7 * depth), mean, zero), replace(layer, kernel=(1, 1)))
    return net


@cache
def dense_net():
    net = ConvNet(seed=3)
    sizes = [(1, 1), (7, 9), (64, 12), (130, 136), (601, 33)]
    for index, (bits, zero, (inputs, outputs)) in enumerate(product((2, 3, 4, 8), (0, 120), sizes)):
        layer = Layer(
            outputs, bits=bits, extreme=True, rough=index % 4 == 1, out_bits=16 if index % 7 == 3 else 8
        )
        source = loaded_input(net, (inputs,), 20, zero)
        net.values[source][1, inputs // 2 :] = 0
        net.conv(source, layer, net.input((outputs,)) if index % 6 == 4 else None)
    return net


@pytest.mark.parametrize(("core", "compiler"), BUILDS)
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (depthwise_net, {"crumb_dw3_stride_1", "crumb_dw3_stride_2"}),
        (lanes_net, {"crumb_tile_2", "crumb_tile_3", "crumb_tile_3_residual"}),
        (dense_net, {"crumb_row_2", "crumb_row_3", "crumb_row_8"}),
    ],
)
def test_kernels_match_the_oracle(make, expected, core, compiler):
    net = make()
    used = symbols(check(net.graph(), "dual", core, compiler, inputs=net.inputs, frugal=compiler == "clang"))
    assert expected <= used
    assert "crumb_conv_general" not in used
