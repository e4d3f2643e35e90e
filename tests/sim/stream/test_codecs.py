from binascii import crc_hqx

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crumbc.compiler.errors import InputError
from crumbc.compiler.quantizers import QuantizerSettings, make_design, quantizer_names
from crumbc.sim.stream import (
    DamagedPacket,
    Decoder,
    build_stream,
    decode_stream,
    encode_stream,
    load_stream_spec,
)
from crumbc.sim.stream.wire import Wire

NIBBLES = {"channels": 1, "window": 6, "bits": 4, "range": [0, 15]}
SAMPLES = np.array([5, 6, 4, 4, 12, 11])


def round_trip(spec, samples):
    decoded = decode_stream(spec, encode_stream(spec, np.array(samples)).packets)
    assert not decoded.damaged
    return decoded.windows.ravel().tolist()


@pytest.mark.parametrize(
    ("keys", "bits", "restored"),
    [
        ({}, "0101 0110 0100 0100 1100 1011", SAMPLES),
        ({"coding": "delta", "delta_bits": 2}, "0101 01 10_0100 00 10_1100 11", SAMPLES),
        ({"coding": "lossy-delta", "delta_bits": 2}, "0101 01 10 00 01 01", [5, 6, 4, 4, 5, 6]),
        ({"coding": "rice"}, "0101 001 0001 1_0 00000000_1100 1_001", SAMPLES),
        ({"decimation": 2}, "0101 0100 1100", [5, 4.5, 4, 8, 12, 12]),
        ({"decimation": 2, "restore": "cubic"}, "0101 0100 1100", [5, 3.375, 4, 6.875, 12, 12]),
        ({"bits": 2}, "01 01 01 01 10 10", [5, 5, 5, 5, 10, 10]),
    ],
)
def test_worked_cases(keys, bits, restored):
    first, second = encode_stream(NIBBLES | keys, np.tile(SAMPLES, 2)).packets
    wanted = bits.replace(" ", "").replace("_", "")
    assert "".join(f"{byte:08b}" for byte in first[2:-2]) == wanted + "0" * (-len(wanted) % 8)
    assert (first[:2], second[:2], second[2:-2]) == (b"\0\0", b"\0\1", first[2:-2])
    assert round_trip(NIBBLES | keys, SAMPLES) == pytest.approx(restored)


def test_a_lossy_delta_catches_up():
    spec = NIBBLES | {"coding": "lossy-delta", "delta_bits": 3}
    assert round_trip(spec, [0, 10, 10, 10, 10, 0]) == [0, 3, 6, 9, 10, 6]


@st.composite
def lossless_streams(draw):
    bits, channels, window = draw(st.integers(1, 32)), draw(st.integers(1, 3)), draw(st.integers(1, 24))
    span = draw(st.sampled_from([2**bits - 1, draw(st.integers(1, 2**bits - 1))]))
    low = draw(st.integers(-(2**31), 2**31 - 1 - span))
    codings = [{}, {"coding": "rice"}]
    if bits > 1:
        codings.append({"coding": "delta", "delta_bits": draw(st.integers(1, min(bits - 1, 24)))})
    ends = st.sampled_from([low, low + 1, low + span - 1, low + span])
    size = 2 * channels * window
    values = draw(st.lists(ends | st.integers(low, low + span), min_size=size, max_size=size))
    spec = {"channels": channels, "window": window, "bits": bits, "range": [low, low + span]}
    return [spec | coding for coding in codings], np.reshape(values, (-1, channels))


@given(lossless_streams())
def test_lossless_modes_give_back_any_input(case):
    specs, samples = case
    for spec in specs:
        assert round_trip(spec, samples) == samples.ravel().tolist()


@pytest.mark.parametrize("bits", range(1, 33))
def test_every_width_at_its_extremes_and_on_a_wider_range(bits):
    low, rng = -(2 ** (bits - 1)), np.random.default_rng(bits)
    high = low + 2**bits - 1
    walk = np.clip(np.cumsum(rng.laplace(0, 1, 200) * np.geomspace(1, 2**bits, 200)), low, high).round()
    samples = np.concatenate([[low, high] * 20, [high] * 160, walk])
    spec = {"channels": 1, "window": 200, "bits": bits, "coding": "rice"}
    assert round_trip(spec | {"range": [low, high]}, samples) == samples.tolist()
    wide = rng.integers(-(2**31), 2**31, 200)
    error = round_trip(spec | {"range": [-(2**31), 2**31 - 1]}, wide) - wide
    assert np.abs(error).max() <= 0.501 * (2**32 - 1) / (2**bits - 1)


@pytest.mark.parametrize(
    "name", sorted(set(quantizer_names()) - {"codebook", "kmeans", "scq", "sqq", "lloyd-max"})
)
def test_a_quantizer_spans_the_range_with_its_support(name):
    bits = 2 if "sptq" in name else 5
    design, samples = make_design(QuantizerSettings(quantizer=name), bits), np.arange(-2000, 2001, 7) + 0.0
    spec = {"channels": 1, "window": len(samples), "range": [-2000, 2000], "bits": bits, "quantizer": name}
    unit = 2000 / design.support
    close = np.isclose(round_trip(spec, samples), design.quantize(samples / unit) * unit, atol=0.1)
    assert close.mean() > 0.99  # a sample that lies on a threshold may go either way


def test_kmeans_is_fitted_to_data_and_written_into_the_spec():
    samples = np.tile([-0.75, -0.5, 0, 0.125, 0.25, 0.5, 1.5, 2], 4)
    keys = {"channels": 1, "window": 8, "bits": 3, "quantizer": "kmeans"}
    with pytest.raises(InputError, match="needs a model or data"):
        build_stream(keys | {"range": [-1, 2]})
    spec = build_stream(keys, calib=samples).spec
    assert spec.quantizer == "codebook"
    assert round_trip(spec, samples) == pytest.approx(samples.tolist(), abs=1e-3)


def test_out_of_range_saturates_and_nan_is_refused():
    samples = np.array([-1, 16, 1e30, -1e30, 7, 0])
    assert encode_stream(NIBBLES, samples).clipped == 4
    assert round_trip(NIBBLES, samples) == [0, 15, 15, 0, 7, 0]
    with pytest.raises(InputError, match="a NaN in sample 4"):
        encode_stream(NIBBLES, np.where(samples == 7, np.nan, samples))


def test_a_lost_packet_costs_only_its_samples():
    spec, samples = NIBBLES | {"coding": "rice"}, np.random.default_rng(0).integers(0, 16, (6, 6, 1))
    packets = encode_stream(spec, samples).packets
    decoded = decode_stream(spec, [packets[0], packets[4], packets[2][:-1], packets[3]])
    assert (decoded.sequence, decoded.damaged, decoded.missing) == ([0, 3, 4], [2], 2)
    np.testing.assert_array_equal(decoded.windows, samples[[0, 3, 4]])


def test_the_sequence_number_wraps():
    spec = NIBBLES | {"window": 1}
    decoded = decode_stream(spec, encode_stream(spec, np.zeros(65540)).packets[65534::2])
    assert (decoded.sequence, decoded.missing) == ([65534, 0, 2], 2)


@pytest.mark.parametrize("keys", [{}, {"coding": "rice"}, {"coding": "delta", "delta_bits": 2}])
def test_every_truncation_and_flipped_bit_is_detected(keys):
    (packet,), decoder = encode_stream(NIBBLES | keys, SAMPLES).packets, Decoder(NIBBLES | keys)
    seed = Wire.of(load_stream_spec(NIBBLES | keys)).fields["crc_seed"]
    damaged = [packet[:size] for size in range(len(packet))] + [packet + b"\0"]
    damaged += [(int.from_bytes(packet) ^ 1 << bit).to_bytes(len(packet)) for bit in range(8 * len(packet))]
    damaged += [body + crc_hqx(body, seed).to_bytes(2) for body in (packet[:-3], packet[:-2] + b"\0")]
    for bad in damaged:
        with pytest.raises(DamagedPacket):
            decoder.decode(bad)
    assert decoder.decode(packet)[1].ravel().tolist() == SAMPLES.tolist()


def test_a_packet_of_another_spec_is_refused():
    with pytest.raises(DamagedPacket, match="another spec"):
        Decoder(NIBBLES | {"range": [0, 30]}).decode(encode_stream(NIBBLES, SAMPLES).packets[0])


@pytest.mark.parametrize(
    ("keys", "samples", "message"),
    [
        ({"bits": 33}, SAMPLES, "bits: .* 32"),
        ({"coding": "delta", "delta_bits": 4}, SAMPLES, "fewer than bits"),
        ({"delta_bits": 2}, SAMPLES, "goes with coding"),
        ({"range": [3, 1]}, SAMPLES, "lowest value and then"),
        ({"range": [[0, 1], [0, 1]]}, SAMPLES, "one for each of the 1 channels"),
        ({"range": None}, SAMPLES, "no range"),
        ({"quantizer": "sptq"}, SAMPLES, "defined for 2 bits"),
        ({"decimate": 2}, SAMPLES, "Did you mean 'decimation'"),
        ({}, SAMPLES / 2, "Add scale"),
        ({}, SAMPLES[:5], "5 samples into a window of 6"),
    ],
)
def test_bad_requests_say_what_is_allowed(keys, samples, message):
    with pytest.raises(InputError, match=message):
        encode_stream(NIBBLES | keys, samples)
