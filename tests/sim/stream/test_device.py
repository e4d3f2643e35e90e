"""`measure_encoder` itself fails unless the core's packets equal the host's."""

import numpy as np
import pytest

from crumbc.sim.stream import load_stream_spec
from crumbc.sim.stream.device import encoder_files, measure_encoder
from crumbc.sim.stream.wire import Wire
from tests.support.differential import strict_toolchain

INT32 = [-(2**31), 2**31 - 1]
STREAMS = {
    "rice": {"bits": 7, "coding": "rice", "range": [[-900, 900], [0, 4095], [-32768, 32767]]},
    "delta": {"bits": 12, "coding": "delta", "delta_bits": 5, "decimation": 3},
    "lossy": {"bits": 5, "coding": "lossy-delta", "delta_bits": 2, "quantizer": "mu-law", "decimation": 2},
    "wide": {"bits": 32, "coding": "rice", "range": INT32},
}


def stream(name):
    wire = Wire.of(load_stream_spec({"channels": 3, "window": 40, "range": [-2048, 2047]} | STREAMS[name]))
    counts = np.cumsum(np.random.default_rng(0).laplace(0, 40, (2, 40, 3)), 1).astype(np.int32)
    counts[1, 10:14] = np.reshape(INT32 * 2, (4, 1))
    return wire, counts


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
@pytest.mark.parametrize("name", STREAMS)
def test_a_cortex_m0plus_gives_the_hosts_bytes_in_little_flash_and_time(name, compiler):
    cost = measure_encoder(*stream(name), strict_toolchain("cortex-m0plus", compiler))
    assert cost.flash_bytes < 1024
    assert name == "wide" or cost.cycles_per_value < 100


@pytest.mark.parametrize(
    ("core", "flag"), [("cortex-m0plus", "-O0"), ("cortex-m4", "-O3"), ("rv32imc", "-Os")]
)
@pytest.mark.parametrize("name", ["rice", "lossy"])
def test_other_cores_and_optimisations(name, core, flag):
    assert measure_encoder(*stream(name), strict_toolchain(core, "gcc", [flag])).ram_bytes < 2048


@pytest.mark.parametrize("name", STREAMS)
def test_it_builds_cleanly_where_int_has_16_bits(name, tmp_path):
    assert strict_toolchain("avr5").compile(encoder_files(stream(name)[0], "imu"), tmp_path) == ["imu.c.o"]
