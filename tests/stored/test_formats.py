"""What each format version wrote must open in every later release. Add archives; never replace one.

Each has a spec, a stream's spec, a target profile, a compiled folder whose model uses what that format added,
and `samples.npz` with the outputs that the folder gave.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from crumbc import sim
from crumbc.compiler.data import load_data
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import predict
from crumbc.compiler.spec import load_spec
from crumbc.sim.folder import check_folder, load_saved
from crumbc.sim.stream import Decoder
from crumbc.targets import load_target


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_a_compiled_folder(stored):
    with np.load(stored / "samples.npz") as samples:
        for name, values in sim.run(stored / "out", samples["x"]).items():
            np.testing.assert_array_equal(values, samples[name])
        assert sim.simulate(stored / "out", samples["x"]).ok
        source = load_saved(stored / "out").source
        errors = [
            np.linalg.norm(samples[name] - wanted) / np.linalg.norm(wanted)
            for name, wanted in predict(source, load_data(samples["x"], source, 1).inputs).items()
        ]
        assert max(errors) == pytest.approx(float(samples["error"]), 1e-3)
    check_folder(stored / "out", "compile", ["model.c"])
    with pytest.raises(InputError, match="holds the C of"):
        check_folder(stored / "out", "compile", name="second")


def test_a_spec_and_a_profile(stored):
    spec, board = load_spec(stored / "spec.toml"), load_target(stored / "board.toml")
    assert (spec.input_scale, spec.kinds["depthwise"].mu, spec.layers["stem"].codebook) == (
        1 / 255,
        100,
        (-4, -1, 1, 4),
    )
    assert (board.core.name, board.flash_budget, board.ram_budget) == ("cortex-m4", 224 << 10, 64000)


def test_a_streams_spec_and_packet(stored):
    _, window = Decoder(stored / "stream.toml").decode((stored / "packet").read_bytes())
    with np.load(stored / "samples.npz") as samples:
        np.testing.assert_allclose(window, samples["window"])
