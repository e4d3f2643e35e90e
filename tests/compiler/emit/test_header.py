"""The emitted API, called from C and C++ as firmware would."""

from dataclasses import replace
from math import prod

import numpy as np
import pytest

from crumbc.compiler.data import Dataset
from crumbc.compiler.emit import Details, SelfTest, check_name, emit
from crumbc.compiler.emit.ports import ports_of
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import Graph, Node, evaluate_integer, predict
from crumbc.compiler.ops import Affine
from crumbc.compiler.pipeline import generate, quantize_graph
from crumbc.compiler.spec import load_spec
from crumbc.sim.native.library import Library
from crumbc.sim.native.values import real_outputs, stored_inputs
from tests.support.differential import WARNINGS, strict_toolchain
from tests.support.example import execute, noise_for, quantized, stateful_graph
from tests.support.needs import tool

CLASSES = ('say "hi" ??/', "caf\u00e91\\", "*/ #error\n")

CALLER = """
#include "net.h"
static net_arena_t arena;
int selftest(void) { return net_selftest(&arena); }
int quantize(float real) { return net_quantize_input(real); }
const char *class_name(int i) { return net_class_names[i]; }
int infer(const float *signal, const float *other, float *results)
{
    net_write_input(&arena, signal);
    net_write_input_t_1(&arena, other);
    for (int step = 0; step < NET_STEPS; step++)
        net_step(&arena, step);
    for (int i = 0; i < NET_OUTPUT_SIZE; i++)
        *results++ = net_read_output(&arena, i);
    for (int i = 0; i < NET_OUTPUT_B_XES_1_SIZE; i++)
        *results++ = net_read_output_b_xes_1(&arena, i);
    return net_top_class(&arena);
}
"""
DECLARATIONS = """
int selftest(void); int quantize(float); const char *class_name(int); int infer(float *, float *, float *);
"""


@pytest.fixture(scope="module")
def graph():
    return quantized(stateful_graph()).integer


def oracle(graph, stored):
    tensors = evaluate_integer(graph, stored, graph.outputs.values())
    return {label: tensors[tensor] for label, tensor in graph.outputs.items()}


def files_of(graph, spoil=0):
    stored = stored_inputs(graph, noise_for(graph, 2))
    outputs = oracle(graph, stored)
    outputs["B\u00f6xes/1"][-1, -1] ^= spoil
    details = Details(class_count=3, class_names=CLASSES, selftest=SelfTest(stored, outputs))
    code = generate(graph, "lut", "net")
    return emit(code.program, code.arena, "net", details) | {"caller.c": CALLER}


@pytest.fixture(scope="module")
def library(graph):
    return Library(files_of(graph), DECLARATIONS, strict_toolchain())


def test_steps_and_float_helpers_give_the_oracles_results(graph, library):
    real = noise_for(graph, 8)
    expected = np.hstack(list(real_outputs(graph, oracle(graph, stored_inputs(graph, real))).values()))
    assert library.functions.selftest() == 0  # and the state is now reset
    for *inputs, row in zip(*real.values(), expected, strict=True):
        results = np.zeros(5, np.float32)
        top = library.functions.infer(*(library.ffi.from_buffer("float[]", x) for x in (*inputs, results)))
        assert (results.tolist(), top) == (row.tolist(), row[:3].argmax())


def test_the_input_helper_rounds_and_saturates_as_the_simulator_does(graph, library):
    encoding = graph.encodings["signal:0"]
    values = np.float32([*(np.arange(-600, 600) / 2 * encoding.scale), -np.inf, np.inf, 1e30])
    assert list(map(library.functions.quantize, values)) == encoding.encode(values).tolist()
    assert library.functions.quantize(np.nan) == encoding.limits[0]


def test_the_selftest_notices_one_wrong_bit(graph):
    spoilt = Library(files_of(graph, spoil=1), DECLARATIONS, strict_toolchain())
    assert spoilt.functions.selftest() != 0


def test_class_names_stay_text(library):
    assert tuple(library.ffi.string(library.functions.class_name(i)).decode() for i in range(3)) == CLASSES


def test_the_header_works_from_cpp(graph, tmp_path):
    objects = strict_toolchain().compile(
        {k: v for k, v in files_of(graph).items() if k != "caller.c"}, tmp_path
    )
    (tmp_path / "main.cpp").write_text(CALLER + "int main() { return selftest(); }\n")
    execute(tool("g++"), "-std=c++11", *WARNINGS, "main.cpp", *objects, "-o", "main", cwd=tmp_path)
    execute(tmp_path / "main")


def test_ports_get_distinct_names_whatever_the_model_calls_them(graph):
    labels = ["first", "a:0", "A/0", "size", "a_0_scale", "\u8f93\u51fa"]
    names = [port.name for port in ports_of(replace(graph, outputs=dict.fromkeys(labels, "head")))][2:]
    assert names == [
        "output",
        "output_a_0",
        "output_a_0_2",
        "output_size_3",
        "output_a_0_scale_4",
        "output_5",
    ]


@pytest.mark.parametrize(
    "name", ["", "2fast", "my-model", "caf\u00e9", "../up", "crumb_base", "math", "String"]
)
def test_names_that_would_break_the_build_are_refused(name):
    with pytest.raises(InputError, match="name"):
        check_name(name)


SCALED_CALLER = """
#include "net.h"
#if defined(NET_INPUT_SCALE) || defined(NET_OUTPUT_SCALE) || defined(NET_OUTPUT_ZERO_POINT)
#error "these would give wrong values"
#endif
static net_arena_t arena;
int infer(const float *signal, float *results)
{
    net_write_input(&arena, signal);
    net_run(&arena);
    for (int i = 0; i < NET_OUTPUT_SIZE; i++)
        results[i] = net_read_output(&arena, i);
    return net_top_class(&arena);
}
"""


@pytest.mark.parametrize("shape", [(3, 1), (4,), (3, 4)])
def test_ports_with_a_scale_for_each_channel(shape):
    sizes = np.geomspace(1e-3, 1e3, prod(shape), dtype=np.float32).reshape(shape)
    graph = Graph(
        {"x": (2, 3, 4)}, (Node("y", Affine(sizes[::-1] / sizes, sizes[::-1]), ("x",)),), {"y": "y"}
    )
    graph = (
        graph if shape == (4,) else replace(graph, nodes=(Node("y", Affine(1 / sizes, 0 * sizes), ("x",)),))
    )
    real = {"x": (noise_for(graph, 300)["x"] + 5) * sizes}
    integer = quantize_graph(graph, load_spec(), Dataset(real)).integer
    code, caller = generate(integer, "lut", "net"), SCALED_CALLER
    if shape != (4,):
        caller = caller.replace(" || defined(NET_OUTPUT_SCALE) || defined(NET_OUTPUT_ZERO_POINT)", "")
    files = emit(code.program, code.arena, "net", Details(class_count=24)) | {"caller.c": caller}
    assert "net_quantize_input" not in files["net.h"]
    library = Library(files, "int infer(float *, float *);", strict_toolchain())
    wanted, simulated = (
        predict(graph, real)["y"],
        real_outputs(integer, oracle(integer, stored_inputs(integer, real))),
    )
    for x, y, same in zip(real["x"][:20], wanted, simulated["y"], strict=False):
        results = np.zeros((2, 3, 4), np.float32)
        top = library.functions.infer(*(library.ffi.from_buffer("float[]", it) for it in (x, results)))
        assert top == results.argmax()
        np.testing.assert_allclose(results, same, 1e-6)
        assert (np.abs(results - y) < 0.05 * wanted.std(0)).all()


def test_bytes_that_lie_between_the_steps_stay_bytes():
    graph = Graph({"x": (8,)}, (Node("y", Affine(np.float32(2), np.float32(1)), ("x",)),), {"y": "y"})
    real = np.arange(256, dtype=np.float32) / np.float32(127.5) - 1
    integer = quantize_graph(graph, load_spec(), Dataset({"x": real.reshape(32, 8)})).integer
    caller = '#include "net.h"\nint quantize(float real) { return net_quantize_input(real); }\n'
    files = generate(integer, "lut", "net").files | {"caller.c": caller}
    library = Library(files, "int quantize(float);", strict_toolchain())
    assert (
        integer.codec("x").encode(real).tolist()
        == list(map(library.functions.quantize, real))
        == [*range(256)]
    )
