"""The small family on the cores that it is for."""

from math import prod

import numpy as np
import pytest

from crumbc import sim
from crumbc.compiler.pipeline import generate
from crumbc.sim.emulator import link_model
from tests.support.differential import check, strict_toolchain
from tests.support.needs import ROOT, shared, tool
from tests.support.random_convs import KINDS, ConvNet, add_case, random_net


def net_for_avr(seed):
    """One layer of each kind that fits the RAM, with 16-bit tensors and odd codebooks among them."""
    net = ConvNet(seed)
    for kind in KINDS * 3:
        while True:
            state, trial = net.rng.bit_generator.state, ConvNet(0)
            trial.rng = net.rng
            add_case(trial, kind, unusual=0.4)
            if sum(prod(trial.shape(tensor)) for tensor in trial.values) < 200:
                break
        net.rng.bit_generator.state = state
        add_case(net, kind, unusual=0.4)
    return net


@pytest.mark.parametrize(("core", "compiler"), [("rv32ec", "gcc"), ("rv32ec", "clang")])
def test_without_a_multiplier(core, compiler):
    net = random_net(seed=9, cases=18, chains=1)
    check(net.graph(), "small", core, compiler, inputs=net.inputs)


def test_with_a_16_bit_int_and_program_memory():
    net = net_for_avr(seed=10)
    program = check(net.graph(), "small", "avr6", "gcc", inputs=net.inputs)
    assert {call.function for call in program.calls} == {"crumb_conv_small", "crumb_conv_general"}


def test_the_kernel_calls_no_multiplication_routine():
    graph = random_net(seed=11, cases=6, chains=0, unusual=0).graph()
    image = link_model("net", graph, generate(graph, "small", "net").files, strict_toolchain("rv32ec", "gcc"))
    names = [function.name for function in image.functions]
    assert "crumb_conv_small" in names
    assert not [name for name in names if name.startswith("__mul")]


@pytest.mark.parametrize("board", ["ch32v003", "atmega328p"])
def test_the_digit_example_fits_and_reads_digits(board):
    if board == "atmega328p":
        tool("avr-gcc"), tool("simavr")
    calib, test = (np.load(shared(f"data/mnist/{part}.npz")) for part in ("calib", "test"))
    data = {"calib": calib["x"][:500], "test": (test["x"][::5], test["y"][::5]), "input_scale": 1 / 255}
    report = sim.compile(ROOT / "examples/digits/digits.keras", target=board, bits=3, **data)
    assert report.fits
    assert report.accuracy >= 0.97
