import numpy as np
import pytest

from crumbc.compiler.errors import InputError
from crumbc.compiler.pipeline import generate
from crumbc.sim.guards import SimulationError
from crumbc.sim.native import HostModel, host_toolchain, toolchain_for
from crumbc.sim.native.library import Library
from crumbc.targets import cores
from tests.support.needs import tool
from tests.support.random_convs import ConvNet, Layer


def test_the_cache_sees_headers_flags_and_compilers(tmp_path, monkeypatch):
    monkeypatch.setenv("CRUMBC_CACHE", str(tmp_path / "cach\u00e9 dir"))

    def answer(header, toolchain):
        files = {
            "crumb_a.c": '#include "crumb_a.h"\nint answer(void) { return VALUE; }\n',
            "crumb_a.h": '#include "crumb_b.h"\n',
            "crumb_b.h": f"#define VALUE {header}\n",
        }
        library = Library(files, "int answer(void);", toolchain)
        return library.functions.answer()

    clang, gcc = host_toolchain(), host_toolchain(tool("gcc"))
    assert [answer(value, clang) for value in (1, 2, 1)] == [1, 2, 1]
    assert [answer("FLAG", clang.with_flags(f"-DFLAG={value}")) for value in (3, 4)] == [3, 4]
    assert answer("__GNUC__", clang) == 4 < answer("__GNUC__", gcc)
    assert len(list(tmp_path.glob("*/built/*"))) == 6


def test_a_compiler_for_another_core_or_none_at_all_is_refused():
    with pytest.raises(InputError, match="does not build for rv32imc"):
        toolchain_for(cores()["rv32imc"], tool("arm-none-eabi-gcc"))
    with pytest.raises(InputError, match="cannot find"):
        toolchain_for(cores()["cortex-m4"], "no-such-gcc")


@pytest.fixture(scope="module")
def net():
    net = ConvNet(0)
    net.conv(net.input((5,)), Layer(3))
    net.conv(net.input((2, 2, 3), bits=16), Layer(2, out_bits=16))
    return net


def test_threads_change_no_result(net):
    graph = net.graph()
    outputs = HostModel("m", graph, generate(graph, "vector", "m").files).run(net.inputs, threads=3)
    for name, values in outputs.items():
        np.testing.assert_array_equal(values, net.values[name], strict=True)


def test_a_write_outside_the_arena_is_caught(net):
    files = generate(net.graph(), "vector", "m").files
    start = "(uint8_t *)arena->words;"
    files["m.c"] = files["m.c"].replace(start, f"{start} bytes[sizeof *arena + 2] ^= 1;")
    with pytest.raises(SimulationError, match="wrote to offset"):
        HostModel("m", net.graph(), files).run(net.inputs, threads=1)
