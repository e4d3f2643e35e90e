"""Encoding and decoding between files. Packets are kept as text, one to a line in hexadecimal."""

import io
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from crumbc.compiler.data.spool import check_whole
from crumbc.compiler.errors import InputError
from crumbc.sim.stream.decoder import Decoded, decode_stream
from crumbc.sim.stream.encoder import Encoded, encode_stream
from crumbc.sim.stream.spec import StreamSource, load_stream_spec

MAX_BYTES, MAX_LINES = 200_000_000, 2_000_000
_DECORATION = re.compile(r"0x|[\s:,-]", re.IGNORECASE)  # as sniffers and terminals print bytes


def encode_file(spec: StreamSource, samples: Path, out: Path) -> Encoded:
    _check_new(out)
    encoded = encode_stream(spec, samples)
    _write_new(out, "".join(f"{packet.hex()}\n" for packet in encoded.packets).encode())
    return encoded


def decode_file(spec: StreamSource, packets: Path, out: Path) -> Decoded:
    """To an .npz with `x`, `sequence` and `restarts`, or to CSV. Damaged packets are listed by their line."""
    spec, kind = load_stream_spec(spec), out.suffix.lower()
    if kind not in (".npz", ".csv"):
        raise InputError(f"{out} must end in .npz or .csv")
    _check_new(out)
    lines = _read_packets(packets)
    check_whole(len(lines) * spec.window * spec.channels, f"the stream in {packets}")
    decoded = decode_stream(spec, lines.values())
    if not decoded.sequence:
        raise InputError(
            f"{packets} has no sound packet. It needs one on each line, in hexadecimal, "
            "from an encoder that was built from this very spec."
        )
    content = io.BytesIO()
    if kind == ".npz":
        np.savez(content, x=decoded.windows, sequence=decoded.sequence, restarts=decoded.restarts)
    else:
        places = (
            np.repeat(decoded.sequence, spec.window),
            np.tile(np.arange(spec.window), len(decoded.sequence)),
        )
        table = np.column_stack([*places, decoded.windows.reshape(-1, spec.channels)])
        header = ",".join(["packet", "sample", *(f"channel{index}" for index in range(spec.channels))])
        np.savetxt(content, table, "%.12g", ",", header=header, comments="")
    _write_new(out, content.getvalue())
    numbers = list(lines)
    return replace(decoded, damaged=[numbers[index] for index in decoded.damaged])


def _read_packets(path: Path) -> dict[int, bytes]:
    """By line. One that is not hexadecimal is an empty packet, which the decoder counts as damaged."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = list(islice(file, MAX_LINES + 1))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if len(lines) > MAX_LINES:
        raise InputError(f"{path} is over the limit of {MAX_LINES:,} lines. Split it.")
    digits = {number: _DECORATION.sub("", line.partition("#")[0]) for number, line in enumerate(lines, 1)}
    return {
        number: bytes.fromhex(text) if len(text) % 2 == 0 and re.fullmatch("[0-9a-fA-F]+", text) else b""
        for number, text in digits.items()
        if text
    }


def _check_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already. Delete it, or give -o another name.")


def _write_new(path: Path, content: bytes) -> None:
    try:
        with path.open("xb") as file:
            try:
                file.write(content)
                file.flush()
            except BaseException:
                path.unlink()
                raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
