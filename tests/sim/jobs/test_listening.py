"""Real models, from recordings to decisions."""

import json
import re
import shutil

import pytest

from crumbc import sim
from crumbc.targets import load_target
from tests.support.needs import ROOT, shared, tool
from tests.support.snippets import run_page


def test_the_keyword_spotters_walk_through(tmp_path):
    for program in ("cmake", "arm-none-eabi-gcc", "qemu-system-arm"):
        tool(program)
    shutil.copytree(ROOT / "examples" / "qemu", tmp_path / "examples" / "qemu")
    (tmp_path / "kws.tflite").symlink_to(shared("models/kws_dscnn/kws_float.tflite"))
    (tmp_path / "speech").symlink_to(shared("data/audio/speech"))
    printed = run_page(ROOT / "docs" / "keyword-spotter.md", tmp_path)
    heard = [word for word in re.findall(r"heard (\w+)", printed) if word not in ("silence", "unknown")]
    assert heard == ["down", "left", "stop"]
    assert "% of the processor" in printed

    report = json.loads((tmp_path / "kws" / "report.json").read_text())
    assert report["float_accuracy"] > 0.915 and report["accuracy"] > 0.89
    assert report["frame_cycles"] <= 35_000 * load_target("stm32f411ce").wait_factor
    assert report["ram_bytes"] == report["arena_bytes"] + report["listener_bytes"] + report["stack_bytes"]
    cycles = 50 * report["frame_cycles"] + 5 * report["cycles"]
    assert report["listening_share"] == pytest.approx(cycles / 1e6 / report["mhz"], rel=0.02)


def test_a_streaming_wake_word_fires_on_its_own_clips_alone(tmp_path, crumbc, monkeypatch):
    model, clips = shared("wild/microwakeword_okay_nabu.tflite"), shared("data/audio/wakeword")
    spec = {"audio": {"preset": "micro-wake-word"}}
    sim.compile(model, tmp_path, spec=spec, bits=8, calib=shared("data/audio/speech/calib/unknown"))
    events = [sim.listen(tmp_path, clips, block=block).events for block in (1, 160, 1000)]
    assert events[0] == events[1] == events[2]
    assert {it.file for it in events[0]} == {str(clips / "okay_nabu" / f"{n}.wav") for n in (1, 2, 3)}
    monkeypatch.setattr("crumbc.sim.jobs.listening._LONG_SECONDS", 0)
    assert sim.listen(tmp_path, clips).events == events[0]

    source = tmp_path / "model_listener.c"
    source.write_text(source.read_text().replace(".smoothing = {409,", ".smoothing = {99,"))
    assert "compile it again" in crumbc(
        "simulate", tmp_path, "--data", clips / "other" / "alexa_1.wav", status=2
    )
