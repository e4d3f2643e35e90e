from dataclasses import replace

import numpy as np
import pytest

from crumbc.compiler.emit import emit
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import Graph, Node, evaluate_integer
from crumbc.compiler.images import degrade, fit_packing, with_packed_input
from crumbc.compiler.lower import lower
from crumbc.compiler.memory import plan_memory
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.ops import IntRearrange, IntReshape
from crumbc.compiler.quantizers.image_settings import InputSettings
from crumbc.sim.emulator import Machine, link_image
from crumbc.sim.emulator.machine import RAM_START
from crumbc.sim.guards import garbage
from crumbc.sim.native.images import encode_images
from crumbc.sim.native.values import stored_inputs
from tests.support.differential import check, strict_toolchain
from tests.support.random_convs import ConvNet, Layer

METHODS = ["linear", "lloyd-max", "floyd-steinberg"]


def images(shape=(7, 9, 3), count=3):
    found = np.random.default_rng(0).integers(0, 256, (count, *shape)).astype(np.float32)
    found[0].flat[:2] = 0, 255
    return found


def fit(samples, bits, method="linear", **keys):
    return fit_packing(InputSettings(bits=bits, method=method, **keys), {"in": samples.shape[1:]}, samples)


def passing_through(shape, op=None):
    nodes = (Node("out", op or IntReshape(shape), ("in",)),)
    return Graph({"in": shape}, nodes, {"out": "out"}, encodings=dict.fromkeys(["in", "out"], Encoding(1.0)))


def test_floyd_steinberg_worked_case():
    """100 -> 0; 100 + 44 -> 255; 100 + (500 - 333) / 16 -> 0; 100 + (770 + 100 - 555) / 16 -> 0."""
    grey = np.full((1, 2, 2), 100, np.float32)
    packing = fit(grey, 1, "floyd-steinberg", black=0, white=255)
    assert degrade(packing, grey).tolist() == [[[0, 255], [0, 0]]]
    assert encode_images(packing, grey).tolist() == [[[0b10, 0, 0, 0], [0, 0, 0, 0]]]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(7, 9, 3), (9, 2, 3), (5, 12)])
def test_the_c_encoder_gives_what_the_weights_were_fitted_to(method, shape):
    samples = images(shape)
    for packing in (fit(samples, bits, method) for bits in range(1, 8)):
        decoded = packing.look_up(packing.real_levels, encode_images(packing, samples))
        np.testing.assert_array_equal(decoded.reshape(samples.shape), degrade(packing, samples))


@pytest.mark.parametrize("bits", range(1, 8))
def test_floyd_steinberg_matches_scattering_the_errors(bits):
    samples, levels = images(count=2), np.rint(np.linspace(0, 255, 2**bits))
    expected, sixteenths = np.empty_like(samples), np.zeros((2, 8, 11, 3))
    for y, x in np.ndindex(7, 9):
        wanted = samples[:, y, x] + np.floor(sixteenths[:, y, x + 1] / 16 + 0.5)
        expected[:, y, x] = levels[::-1][np.abs(wanted[..., None] - levels[::-1]).argmin(-1)]
        for down, across, share in (0, 1, 7), (1, -1, 3), (1, 0, 5), (1, 1, 1):
            sixteenths[:, y + down, x + 1 + across] += share * (wanted - expected[:, y, x])
    np.testing.assert_array_equal(degrade(fit(samples, bits, "floyd-steinberg"), samples), expected)


@pytest.mark.parametrize("bits", range(1, 8))
def test_linear_is_the_published_floor(bits):
    samples, step = images(), 256 / 2**bits
    np.testing.assert_array_equal(degrade(fit(samples, bits), samples), np.floor(samples / step) * step)


def test_lloyd_max_fits_each_channel():
    pixels = np.array([[0, 200, 10], [4, 202, 20], [100, 251, 30], [104, 255, 40]], np.float32)
    packing = fit(np.tile(pixels, (1, 5, 2, 1)), 1, "lloyd-max")
    assert packing.levels.tolist() == [[2, 102], [201, 253], [15, 35]]


@pytest.mark.parametrize(
    ("black", "white"), [(0, 1), (-1, 1), (-128, 127), ([-2.1, -2, -1.8], [2.2, 2.4, 2.6])]
)
def test_the_data_tells_how_pixels_were_scaled(black, white):
    pixels = images(count=60)
    real = (np.array(black) + pixels * np.subtract(white, black) / 255).astype(np.float32)
    np.testing.assert_array_equal(encode_images(fit(real, 4), real), encode_images(fit(pixels, 4), pixels))


@pytest.mark.parametrize(
    ("shape", "keys", "op", "nodes"),
    [
        ((1, 7, 9, 3), {}, None, 2),
        ((1, 189), {"shape": (7, 9, 3)}, None, 3),
        ((1, 3, 7, 9), {}, None, 3),
        ((1, 3, 7, 9), {}, IntRearrange(np.arange(189).reshape(1, 3, 7, 9).transpose(0, 2, 3, 1)), 1),
    ],
)
def test_the_model_sees_the_degraded_image_in_its_own_order(shape, keys, op, nodes):
    samples, plain = images(shape), passing_through(shape, op)
    packing = fit(samples, 3, "floyd-steinberg", **keys)
    packed = with_packed_input(plain, packing)
    found = evaluate_integer(packed, stored_inputs(packed, {"in": samples}), packed.outputs.values())
    expected = evaluate_integer(plain, {"in": degrade(packing, samples).astype(np.uint8)}, ["out"])
    np.testing.assert_array_equal(found[packed.outputs["out"]], expected["out"])
    assert len(packed.nodes) == nodes and packed.inputs == {"in": (1, 7, 1, 12)}


@pytest.mark.parametrize(
    ("bits", "channels", "method", "core", "compiler"),
    [
        (4, 3, "lloyd-max", "cortex-m0plus", "gcc"),
        (4, 1, "linear", "cortex-m4", "clang"),
        (3, 3, "lloyd-max", "host", "gcc"),
        (7, 2, "floyd-steinberg", "host", "clang"),
    ],
)
def test_the_kernel_matches_the_oracle_in_front_of_a_convolution(bits, channels, method, core, compiler):
    net, shape = ConvNet(bits), (1, 13, 11, channels)
    net.conv(net.input(shape), Layer(4, kernel=(3, 3), stride=(2, 2)))
    graph = with_packed_input(net.graph(), fit(images(shape), bits, method))
    check(graph, strict_toolchain(core).core.family, core, compiler)


def test_the_kernel_runs_where_int_has_16_bits():
    shape = (1, 5, 7, 3)
    graph = with_packed_input(passing_through(shape), fit(images(shape), 4, "floyd-steinberg"))
    check(graph, strict_toolchain("avr5").core.family, "avr5", "gcc")


@pytest.mark.parametrize(("method", "compiler"), list(zip(METHODS, ["clang", "clang", "gcc"], strict=True)))
def test_the_emitted_encoder_on_a_cortex_m0plus_gives_the_hosts_bytes(method, compiler):
    sample = images((1, 7, 9, 3), 1)
    packing, toolchain = fit(sample, 3, method), strict_toolchain("cortex-m0plus", compiler)
    program = lower(with_packed_input(passing_through((1, 7, 9, 3)), packing), toolchain.core.family)
    files = emit(program, plan_memory(program), "cam")
    machine = Machine(link_image(files, ["cam_encode_row"], toolchain), toolchain.core, 4096, True)
    encoder, pixels, image = RAM_START, RAM_START + 1025, RAM_START + 2048
    machine.cpu.mem_write(RAM_START, garbage(4096).tobytes())
    for row in range(8):  # the last is past the image
        machine.cpu.mem_write(pixels, sample[0, 0, row % 7].astype(np.uint8).tobytes())
        machine.call("cam_encode_row", encoder, row, pixels, image)
    expected = encode_images(packing, sample).tobytes()
    assert machine.cpu.mem_read(image, 2048) == expected + garbage(4096).tobytes()[2048 + len(expected) :]


def test_what_cannot_be_packed_says_why():
    settings = InputSettings(bits=2, method="lloyd-max", black=0, white=1)
    for shapes, message in [
        ({"in": (1, 784)}, "does not look like an image"),
        ({"a": (1, 8, 8, 1), "b": (1, 2)}, "this one has 2"),
        ({"in": (1, 8, 8, 1)}, "fitted to images"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_packing(settings, shapes, None)
    wide = replace(passing_through((1, 7, 9, 3)), encodings={"in": Encoding(1.0, 0, 16)})
    with pytest.raises(InputError, match="16-bit"):
        with_packed_input(wide, fit(images(), 2))
