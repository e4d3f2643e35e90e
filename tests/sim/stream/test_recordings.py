"""Recordings and packet logs as they come from the field."""

import numpy as np
import pytest

from crumbc.compiler.errors import InputError
from crumbc.sim.stream import build_stream, decode_stream, encode_stream

COUNTER = {"channels": 1, "window": 1, "bits": 20, "range": [0, 2**20 - 1]}
THREE = {"channels": 3, "window": 4, "range": [-100, 100]}
SAMPLES = np.random.default_rng(0).integers(-100, 100, (10, 3))


def test_channels_in_different_units_each_keep_their_detail(tmp_path):
    readings = np.random.default_rng(0).normal([21, 0, 101_325, 0], [2, 0.3, 15, 0], (640, 4))
    built = build_stream({"channels": 4, "window": 32}, tmp_path, calib=readings)
    spec = tmp_path / "stream.toml"
    restored = decode_stream(spec, encode_stream(spec, readings).packets).windows.reshape(-1, 4)
    assert (np.abs(restored - readings).max(0) <= np.ptp(readings, 0) / 30_000).all()
    assert f"STREAM_SCALES {{{', '.join(map(str, built.spec.scale))}}}" in built.files["stream.h"]


def test_the_axes_of_one_sensor_share_a_scale():
    assert build_stream({"channels": 3, "window": 5}, calib=SAMPLES / [60, 70, 110]).spec.scale == 2**-14


@pytest.fixture(scope="module")
def sent():
    """By the value that it holds: 100,000 times the device's start, plus the packet's count."""
    values = [range(65_600), range(100_000, 100_100), range(200_000, 200_100)]
    packets = [encode_stream(COUNTER, np.array(it)).packets for it in values]
    return {
        value: packet for it in zip(values, packets, strict=True) for value, packet in zip(*it, strict=True)
    }


B, C = 100_000, 200_000


@pytest.mark.parametrize(
    ("log", "missing", "repeated", "reordered"),
    [
        ([0, 2, 1, 1, 3, 0, 5], 1, 2, 1),
        ([65_534, 65_536, 65_535, 65_536, 65_538], 1, 1, 1),
        ([65_537, 65_535, 65_536], 0, 0, 2),
        ([*range(6), B, B + 1, B + 3, B + 4], 1, 0, 0),
        ([*range(6), B + 2, B + 3, C + 1, C + 2], 3, 0, 0),
        ([5, 6, 8, 7, B + 1, B, *range(B + 2, B + 7)], 0, 0, 2),
        ([1000, 1001, B, B + 2, C, C + 1], 1, 0, 0),
        ([40_000, 40_001, B + 1, B + 2], 1, 0, 0),
        ([*range(9), B, 9, 8, B + 1], 0, 1, 0),
        ([*range(50), *range(51, 200), 50, 200], 0, 0, 1),
        (list(range(99, -1, -1)), 0, 0, 99),
        ([*range(90), *range(90)], 0, 90, 0),
    ],
)
def test_packets_are_put_in_order_and_accounted_for(sent, log, missing, repeated, reordered):
    decoded = decode_stream(COUNTER, [sent[value] for value in log])
    assert decoded.windows.ravel().tolist() == sorted(set(log))
    assert decoded.restarts == [value // B for value in sorted(set(log))]
    assert (decoded.missing, decoded.repeated, decoded.reordered) == (missing, repeated, reordered)


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("timestamp,x,y,z", "17000000{0}0,{1},{2},{3}", ("'timestamp'",)),
        ("x;y;z;Time (s)", "{1};{2};{3};0,{0}00", ("'time (s)'",)),
        ("ms,t,p,h", "{0},{1},{2},{3}", ("'ms'",)),
        ("", "0.0{0} {1} {2} {3}", ("1",)),
        ("", "2024-05-01T10:00:0{0}Z,{1},{2},{3}", ("1",)),
        ("when,x,y,z", "01.05.2024 10:00:0{0},{1},{2},{3}", ("'when'",)),
        ("day,hour,x,y,z", "5/1/2024,10:00:0{0},{1},{2},{3}", ("'day'", "'hour'")),
        ("t,p,h", "{1},{2},{3}", ()),
    ],
)
def test_timestamps_and_an_unfinished_window_are_left_out(header, row, columns, tmp_path):
    (tmp_path / "a.csv").write_text(
        "\n".join([header, *(row.format(n, *it) for n, it in enumerate(SAMPLES))])
    )
    encoded = encode_stream(THREE, tmp_path / "a.csv")
    assert encoded.packets == encode_stream(THREE, SAMPLES[:8]).packets
    assert (encoded.left_out.columns, encoded.left_out.samples) == (columns, 2)


def test_a_spare_channel_is_not_taken_for_the_time():
    with pytest.raises(InputError, match="Head a column of timestamps 'time'"):
        encode_stream(THREE, SAMPLES[:, [0, 1, 2, 0]])


def test_a_row_of_totals_is_no_sample(tmp_path):
    (tmp_path / "a.csv").write_text("time,x,y,z\n" + "10:00,1,2,3\n" * 7 + "Total,7,14,21\n")
    with pytest.raises(InputError, match="line 9: 'Total' is not a time"):
        encode_stream(THREE, tmp_path / "a.csv")
