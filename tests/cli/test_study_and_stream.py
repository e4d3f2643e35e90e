import json
import shutil

import numpy as np
import pytest

from crumbc import sim
from tests.support.example import TEST
from tests.support.needs import ROOT, tool
from tests.support.snippets import run_page


@pytest.fixture
def page(tmp_path):
    tool("cc")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return lambda name: run_page(ROOT / "docs" / f"{name}.md", tmp_path)


def test_the_page_on_quantizers(page, tmp_path):
    page("quantizers")
    report = json.loads((tmp_path / "msptq" / "report.json").read_text())
    assert report["bits_per_weight"] == 2 and report["agreement"] > 0.8


def test_the_page_on_studies(page):
    assert "7.5165" in page("studies")


def test_the_page_on_images(page, tmp_path):
    page("images")
    report = json.loads((tmp_path / "cam" / "report.json").read_text())
    assert "CAM_INPUT_SIZE 448" in (tmp_path / "cam" / "cam.h").read_text()  # 14 bytes a row, padded to 16
    assert (
        sim.simulate(tmp_path / "cam", TEST).accuracy == report["accuracy"] > report["float_accuracy"] - 0.04
    )


def test_the_page_on_streams_and_then_a_damaged_log(page, tmp_path, crumbc):
    page("streams")
    walk, restored = (
        np.loadtxt(tmp_path / name, delimiter=",", skiprows=1) for name in ("walk.csv", "restored.csv")
    )
    assert np.abs(restored[:79, 2:] - walk[:79]).max() < 0.06

    first, second = (tmp_path / "packets.txt").read_text().split()
    log, out = tmp_path / "log.txt", tmp_path / "out.npz"
    log.write_text(f"# gateway\n{first[:-2]}\n\n{bytes.fromhex(second).hex(' ').upper()}\r\n")
    decode = "stream", "decode", tmp_path / "imu.toml", log, "-o", out
    nothing = dict.fromkeys(["missing", "repeated", "reordered", "restarts"], 0)
    assert crumbc(*decode, "--json", status=1) == {"windows": 1, **nothing, "damaged_lines": [2]}
    assert np.load(out)["x"][0] == pytest.approx(restored[80:, 2:])
    assert "exists already" in crumbc(*decode, "--json", status=2)["error"]


def test_a_study_prints_json_and_refuses_a_negative_support(crumbc):
    study = "study", "quantizers", "--quantizers", "uniform", "--bits", "2", "--support"
    assert crumbc(*study, "hui", "--json", status=0)["designs"][0]["sqnr"] == pytest.approx(6.9787, abs=1e-4)
    assert "positive number" in crumbc(*study, "-1", "--json", status=2)["error"]
