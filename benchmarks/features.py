"""The time and memory of the features that benchmarks.tools leaves out, at their usual size and ten times it.

    python -m benchmarks.features [GROUP ...]

With names, such as `sound`, it only prints their rows.
"""

import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from benchmarks import enlarged
from benchmarks.audio import SPEECH, WORDS
from benchmarks.common import MLPERF, publish
from benchmarks.processes import cell
from crumbc import sim
from tests.support.boards import build_for_host, on_a_port

Rows = Iterator[tuple[str, str]]
"""What was timed, at the usual size, and its cell."""


def compiled(out: Path, *arguments: object, target: str = "cortex-m4") -> str:
    return cell("compile", "compile", *arguments, "--target", target, "-o", out)


def sound(scratch: Path, times: int) -> Rows:
    for split in ("calib", "test"):
        for word in WORDS.split():
            for copy in range(times):
                shutil.copytree(SPEECH / split / word, scratch / split / word / str(copy))
    clips = sorted((scratch / "test").glob("*/*/*"))
    (spec := scratch / "spec.toml").write_text('bits = 3\n[audio]\npreset = "mlperf-kws"')
    data = "--calib", scratch / "calib", "--test", scratch / "test", "--classes", ",".join(WORDS.split())
    files = f"{len(clips) // times:,} sound files"
    yield (
        f"`compile` kws, tested on {files}",
        compiled(scratch / "out", MLPERF["kws"].path, "--spec", spec, *data),
    )
    yield f"`simulate` on {files}", cell("simulate", "simulate", scratch / "out", "--data", scratch / "test")
    speech = np.concatenate([soundfile.read(clip, dtype="int16")[0] for clip in clips])
    soundfile.write(scratch / "long.wav", np.resize(speech, times * 360 * 16000), 16000)
    yield "`listen` to 6 minutes", cell("listen", "listen", scratch / "out", scratch / "long.wav")


def board(scratch: Path, times: int) -> Rows:
    kws, out = MLPERF["kws"], scratch / "out"
    sim.compile(kws.path, out, calib=kws.calib, bits=3, target="cortex-m4")
    with on_a_port(build_for_host(out, scratch / "board", "-O2")) as port:
        asked = "--port", port, "--data", kws.test, "--samples", 8 * times
        yield "`verify` kws on 8 samples", cell("verify", "verify", out, *asked)


def data(scratch: Path, times: int) -> Rows:
    kws, vww = (enlarged.with_data(MLPERF[name], scratch / name, times) for name in ("kws", "vww"))
    yield "`compile` kws with no `--bits`, by its data", compiled(scratch / "search", *kws.arguments)
    spec = scratch / "spec.toml"
    spec.write_text('bits = 3\n[input]\ncamera = [240, 320]\npixels = "rgb565be"\nbits = 4')
    yield (
        "`compile` vww for a camera, by its data",
        compiled(scratch / "camera", *vww.arguments, "--spec", spec),
    )


def weights(scratch: Path, times: int) -> Rows:
    ad = enlarged.with_data(MLPERF["ad"], scratch / "data", labelled=False)
    if times > 1:
        enlarged.wide_autoencoder(scratch / "ad.onnx")
        ad = replace(ad, file=str(scratch / "ad.onnx"))
    budgets = "--max-time", 400_000 * times, "--flash", 120_000 * times
    yield (
        "`compile` ad under two budgets, by its weights",
        compiled(scratch / "budget", *ad.arguments, *budgets),
    )
    frontier = cell("compare", "compare", *ad.arguments, "--targets", "cortex-m4")
    yield "`compare` ad with its frontier, by its weights", frontier
    helium = compiled(scratch / "helium", *ad.arguments, "--bits", 3, target="cortex-m55")
    yield "`compile` ad for Helium, by its weights", helium


def rows_of_input(scratch: Path, times: int) -> Rows:
    models = {
        "attention over 32 tokens": (enlarged.attention, 32),
        "a detector with 500 anchors": (enlarged.detector, 500),
    }
    for label, (write, count) in models.items():
        write(model := scratch / f"{write.__name__}.onnx", count * times)
        noise = np.random.default_rng(0).standard_normal((256, count * times, 16), np.float32)
        np.save(calib := scratch / "calib.npy", noise)
        yield f"`compile` {label}", compiled(scratch / model.stem, model, "--calib", calib, "--bits", 8)


def main(chosen: Sequence[str]) -> None:
    cells: dict[str, list[str]] = {}
    for group in (sound, board, data, weights, rows_of_input):
        for times in (1, 10) if group.__name__ in chosen or not chosen else ():
            with TemporaryDirectory() as scratch:
                for label, measured in group(Path(scratch), times):
                    cells.setdefault(label, []).append(measured)
                    print(label, f"{times}x", measured, sep=" | ", flush=True)
    if not chosen:
        rows = ([label, *own] for label, own in cells.items())
        publish("speed.md", "features", ["job", "as stated", "ten times that"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
