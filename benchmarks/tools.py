"""The time and memory of every command and Python function, on small and large models and data.

    python -m benchmarks.tools [MODEL ...]

With names it only prints their rows. It needs Linux, for the peak memory.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import enlarged
from benchmarks.common import DIGITS, MLPERF, MODELS, Model, publish
from benchmarks.processes import COMMAND, cell, run_process

BOARDS = "stm32g031k8,samd21g18,rp2040,stm32f103c8,stm32f411ce,nrf52840,rp2350,esp32c3"
JOBS = ("inspect", "compile", "simulate", "run", "compare")
STUDIES = ("quantizers", "support", "layers", "formats", "inputs", "stream")
STUDIED_SAMPLES = 100


def subjects(scratch: Path) -> Iterator[tuple[str, Model, int]]:
    """Each with how many times its usual data it has."""
    yield from ((name, model, 1) for name, model in {"digits": DIGITS, **MLPERF}.items())
    yield "fashion_cnn", MODELS["fashion_cnn"], 1
    for name, write in (("ic", enlarged.wide_resnet), ("ad", enlarged.wide_autoencoder)):
        write(scratch / f"{name}.onnx")
        unlabelled = enlarged.with_data(MLPERF[name], scratch / f"{name}-unlabelled", labelled=False)
        yield f"{name}, 10x weights", replace(unlabelled, file=str(scratch / f"{name}.onnx")), 1
    for name in ("kws", "vww"):
        yield (
            f"{name}, 10x data",
            enlarged.with_data(MLPERF[name], scratch / f"{name}-repeated", times=10),
            10,
        )


def job_cells(model: Model, out: Path) -> list[str]:
    return [
        cell("inspect", "inspect", model.path),
        cell("compile", "compile", *model.arguments, "--bits", 2.5, "--target", "cortex-m4", "-o", out),
        cell("simulate", "simulate", out, "--data", model.test),
        cell("run", out, model.test),
        cell("compare", "compare", *model.arguments, "--bits", 2.5, "--targets", "cortex-m4,cortex-m0plus"),
    ]


def study_cells(model: Model, samples: int, out: Path) -> list[str]:
    few = enlarged.with_data(model, out, count=samples, labelled=False)
    shape = np.load(few.test)["x"].shape[1:]
    is_image = len(shape) == 3 and shape[0] == shape[1]
    options = {
        "quantizers": ["--data", few.test, "--quantizers", "uniform,kmeans", "--bits", 2],
        "support": ["--data", few.test, "--points", 10],
        "layers": ["--data", few.test],
        "formats": ["--data", few.test],
        "inputs": ["--data", few.test, "--calib", few.calib, "--bits", "2,4"] * is_image,
        "stream": ["--calib", few.calib, "--bits", 8, "--decimations", 1, "--max-drop", 100] * (not is_image),
    }
    common = few.path, "--input-scale", few.input_scale
    return [
        cell(f"studies.study_{study}", "study", study, *common, *options[study], "-o", out / study)
        if options[study]
        else ""
        for study in STUDIES
    ]


def stream_rows(scratch: Path) -> Iterator[list[str]]:
    spec = scratch / "stream.toml"
    spec.write_text('channels = 3\nwindow = 80\nrange = [-4, 4]\nscale = 0.001\nbits = 7\ncoding = "rice"')
    for count in (2000, 20000):
        out = scratch / f"{count}-windows"
        data = enlarged.with_data(MODELS["har_cnn1d"], out, count=count).test
        yield [
            f"{count:,}",
            cell("stream.build_stream", "stream", "build", spec, "--calib", data, "-o", out / "encoder"),
            cell("stream.files.encode_file", "stream", "encode", spec, data, "-o", out / "packets.txt"),
            cell(
                "stream.files.decode_file", "stream", "decode", spec, out / "packets.txt", "-o", out / "x.npz"
            ),
        ]


def other_rows(scratch: Path) -> Iterator[list[str]]:
    """The first to run, so that the cache is empty for one and has every core's runtime after."""
    kws = MLPERF["kws"].arguments
    as_usual = ["--bits", 2.5, "--target", "cortex-m4", "-o"]
    commands = {
        "`--help`": ["--help"],
        "`targets`": ["targets"],
        "`compile` kws, with an empty cache": ["compile", *kws, *as_usual, scratch / "first"],
        "`compare` kws, 8 boards at 3 widths": ["compare", *kws, "--targets", BOARDS, "--bits", "2,2.5,3"],
    }
    np.save(samples := scratch / "deep.npy", np.random.default_rng(0).standard_normal((256, 32)))
    given = "--calib", samples, "--max-error", "10000%"  # so many random layers collapse
    for layers in (100, 1000):
        enlarged.deep_chain(model := scratch / f"{layers}.onnx", layers)
        label = f"`compile` {layers:,} dense layers of 32 units, each with a tanh"
        commands[label] = ["compile", model, *given, *as_usual, scratch / f"{layers}-layers"]
    for label, arguments in commands.items():
        usage = run_process([*COMMAND, *arguments])
        yield [label, f"{usage.seconds:.1f}", f"{usage.megabytes:,.0f}"]


def main(chosen: Sequence[str]) -> None:
    with TemporaryDirectory() as temporary:
        scratch, jobs, studies = Path(temporary), [], []
        if not chosen:
            os.environ["CRUMBC_CACHE"] = str(scratch / "cache")
            publish("speed.md", "others", ["command", "seconds", "peak MB"], other_rows(scratch))
            publish(
                "speed.md", "streams", ["windows", "`build`", "`encode`", "`decode`"], stream_rows(scratch)
            )
        for number, (name, model, times) in enumerate(subjects(scratch)):
            if name in chosen or not chosen:
                jobs.append([name, *job_cells(model, scratch / f"out{number}")])
                studies.append([name, *study_cells(model, STUDIED_SAMPLES * times, scratch / f"few{number}")])
                print(*jobs[-1], *studies[-1][1:], sep=" | ", flush=True)
        if not chosen:
            publish("speed.md", "jobs", ["model", *(f"`{job}`" for job in JOBS)], jobs)
            publish("speed.md", "studies", ["model", *(f"`{study}`" for study in STUDIES)], studies)


if __name__ == "__main__":
    main(sys.argv[1:])
