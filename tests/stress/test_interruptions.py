"""Ctrl-C, a full disk and two runs at once leave the earlier output whole and the cache sound."""

import hashlib
import json
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from crumbc import sim
from crumbc.compiler.errors import InputError
from crumbc.sim.cache import cached
from crumbc.sim.folder import write_folder
from tests.support.example import contents
from tests.support.model_files import noise, write_onnx


@pytest.fixture
def job(tmp_path):
    """A compiled folder, and a way to start compiling something else into it."""
    text = "(float[1, 300] x) => (float[1, 40] y) { y = MatMul(x, w) }"
    model, calib = write_onnx(tmp_path / "m.onnx", text, w=noise(300, 40)), tmp_path / "calib.npy"
    np.save(calib, noise(50, 300))
    sim.compile(model, tmp_path / "out", bits=8, calib=calib)
    (tmp_path / "scratch").mkdir()

    def start(*options, cache=None, **keys):
        command = [sys.executable, "-m", "crumbc.cli", "compile", model, "--calib", calib, *options]
        env = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
        env |= {"CRUMBC_CACHE": str(cache)} if cache else {}
        # The command must see to that itself, or the telemetry leaves a file.
        env.pop("ORT_DISABLE_TELEMETRY", None)
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        return subprocess.Popen([*command, "-o", tmp_path / "out"], env=env, text=True, **streams, **keys)

    return start


def as_from_a_terminal():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # tests that run in the background inherit it ignored


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_compile_leaves_no_trace(job, interruption, tmp_path):
    before, cache = contents(tmp_path / "out"), tmp_path / "cache"
    process = job("--bits", "3", cache=cache, preexec_fn=as_from_a_terminal)
    while process.poll() is None and not any((tmp_path / "scratch").glob("*/*.c")):  # a build is under way
        time.sleep(0.005)
    os.killpg(process.pid, interruption)  # as a terminal does, to the compilers as well
    assert "Traceback" not in process.communicate()[1] and process.returncode == 130
    assert contents(tmp_path / "out") == before and not contents(tmp_path / "scratch")
    assert job("--bits", "3", cache=cache).wait() == 0


@pytest.mark.parametrize("room", [1_000, 5_000, 12_000])
def test_a_full_disk_is_a_message(job, room, tmp_path):
    """A limit on each file's size stands in for it."""
    before = contents(tmp_path / "out")
    process = job("--bits", "2", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    printed = process.communicate()[1]
    assert process.returncode == 2 and "Traceback" not in printed and "damaged" not in printed, printed
    assert contents(tmp_path / "out") == before


def test_two_compiles_into_one_folder_with_one_empty_cache(job, tmp_path):
    processes = [job("--bits", bits, cache=tmp_path / "cache") for bits in "23"]
    assert [process.communicate()[1] for process in processes] == ["", ""]
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert sim.simulate(tmp_path / "out", tmp_path / "calib.npy").output_error == report["output_error"]


def test_writers_take_turns(tmp_path):
    def write(number):
        write_folder(tmp_path / "out", "compile", {f"{number}/own": "", **dict.fromkeys("abcd", str(number))})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(60)))
    last = (tmp_path / "out" / "a").read_text()
    assert contents(tmp_path / "out").keys() == {".crumbc.json", *"abcd", last, f"{last}/own"}
    assert {(tmp_path / "out" / file).read_text() for file in "abcd"} == {last}


@pytest.mark.parametrize("kept", [0, 10, 35])
def test_an_entry_of_the_cache_that_was_cut_short_is_made_again(kept, tmp_path, monkeypatch):
    monkeypatch.setenv("CRUMBC_CACHE", str(tmp_path))
    assert [cached("key", lambda made=made: made) for made in (b"first", b"second")] == [b"first"] * 2
    (entry,) = tmp_path.glob("built/*")
    entry.write_bytes(entry.read_bytes()[:kept])
    assert cached("key", lambda: b"third") == b"third"


def test_a_folder_cannot_lead_a_job_outside_itself(job, tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside"
    outside.mkdir()
    (outside / "mine.c").write_text("mine")
    (out / "link").symlink_to(outside)
    with pytest.raises(InputError, match="did not write"):
        write_folder(out, "compile", {"link/new.c": ""})

    manifest, index = (json.loads((out / it).read_text()) for it in (".crumbc.json", "simulation/index.json"))
    for path in ("link/mine.c", "../outside/mine.c", str(outside / "mine.c")):
        listed = {path: hashlib.sha256(b"mine").hexdigest()}
        (out / ".crumbc.json").write_text(json.dumps(manifest | {"files": listed}))
        with pytest.raises(InputError):
            write_folder(out, "compile", {})
        (out / "simulation/index.json").write_text(json.dumps(index | {"files": [path]}))
        with pytest.raises(InputError, match="outside it"):
            sim.run(out, noise(1, 300))
    assert contents(outside) == {"mine.c": b"mine"}
