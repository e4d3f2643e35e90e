"""Opens sound files as the 16-bit mono samples that a microphone would have given."""

from math import gcd
from pathlib import Path
from typing import BinaryIO

import numpy as np

from crumbc.compiler.data.spool import MOST_WHOLE_VALUES
from crumbc.compiler.errors import InputError, as_damage
from crumbc.compiler.numerics.arrays import Array

KINDS = "WAV, FLAC, AIFF, MP3 or Ogg"

# Also those that cannot be read, so that they are refused and not passed over.
_SUFFIXES = """
    aif aifc aiff au bwf caf flac mp3 oga ogg opus rf64 w64 wav wave
    3gp aac ac3 alac amr ape m4a m4b mka pcm weba wma wv
"""
_RATES = range(1000, 768001)
_BLOCK_VALUES = 1 << 20
_LONGEST_HEADER = 8192
_LOUDEST = 16  # a float file may pass full scale, but not by this much


def is_sound(path: Path) -> bool:
    return path.suffix[1:].lower() in _SUFFIXES.split() and not path.is_dir()


def open_sound(path: Path, rate: int) -> Array:
    """The mean of its channels, at this rate."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file. Remove it.")
    if not path.stat().st_size:
        raise InputError(f"{path} is an empty file. Record it again, or remove it.")
    with (
        path.open("rb") as stream,
        as_damage(f"{path} cannot be read as sound ({{}}). Save it as {KINDS}, or remove it."),
    ):
        signal, own_rate = _decode(stream, rate)
    if not len(signal) and path.stat().st_size > _LONGEST_HEADER:
        raise InputError(
            f"{path} has {path.stat().st_size:,} bytes, but its header counts no samples, as when a recorder "
            "does not close its file. Repair it with `sox --ignore-length`, or remove it."
        )
    if not len(signal):
        raise InputError(f"{path} holds no samples. Record it again, or remove it.")
    if not (peak := np.maximum(signal.max(), -signal.min())) <= _LOUDEST:
        raise InputError(
            f"{path} has samples that reach {peak:g}, and full scale in a float file is 1. "
            "Scale them to that, or save them as 16-bit integers."
        )
    if own_rate != rate:
        from scipy.signal import resample_poly

        common = gcd(rate, own_rate)
        signal = resample_poly(signal, rate // common, own_rate // common)
    signal *= 32768  # in place, since a recording may be hours long
    return np.asarray(np.rint(signal, out=signal).clip(-32768, 32767, out=signal), np.int16)


def _decode(stream: BinaryIO, rate: int) -> tuple[Array, int]:
    import soundfile

    try:
        with soundfile.SoundFile(stream.fileno(), closefd=False) as file:
            if file.samplerate not in _RATES:
                raise ValueError(f"its rate is {file.samplerate:,} Hz")
            most = MOST_WHOLE_VALUES * file.samplerate // max(rate, file.samplerate)
            if file.frames > most:
                raise ValueError(
                    f"it is longer than the limit, {most / file.samplerate / 60:.0f} minutes at its rate"
                )
            signal, count = np.empty(file.frames, np.float32), 0
            while len(block := file.read(min(_BLOCK_VALUES // file.channels, file.frames), "float32", True)):
                signal[count : count + len(block)] = block.mean(1)
                count += len(block)
            return signal[:count], file.samplerate
    except soundfile.LibsndfileError as error:
        raise ValueError(error.error_string.rstrip(".")) from error
