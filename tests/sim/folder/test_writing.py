from pathlib import Path

import pytest

from crumbc import sim
from crumbc.compiler.emit import FORMATS
from crumbc.compiler.errors import InputError
from crumbc.sim.folder import write_folder
from crumbc.sim.jobs.job import Job
from crumbc.sim.stream import build_stream
from tests.support.example import contents
from tests.support.model_files import noise, write_onnx

FIRST = {"a.c": "one\n", "same.h": "same\n", "old/stale.bin": b"\0"}
SECOND = {"a.c": "two\n", "same.h": "same\n", "new/b.c": "new\n"}


@pytest.fixture
def out(tmp_path):
    write_folder(tmp_path / "out", "compile", FIRST)
    return tmp_path / "out"


def test_a_second_write_replaces_only_what_the_first_wrote(out):
    (out / "main.c").write_text("mine")
    untouched = (out / "same.h").stat()
    write_folder(out, "compile", SECOND)
    found = contents(out)
    del found[".crumbc.json"]
    assert found == {
        "a.c": b"two\n",
        "same.h": b"same\n",
        "new": False,
        "new/b.c": b"new\n",
        "main.c": b"mine",
    }
    assert (out / "same.h").stat().st_ino == untouched.st_ino


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("new/b.c", "did not write"),
        ("new", "did not write"),
        ("a.c", "changed"),
        ("old/stale.bin", "changed"),
    ],
)
def test_a_users_work_is_never_lost(out, path, message):
    (out / path).parent.mkdir(exist_ok=True)
    (out / path).write_text("mine")
    before = contents(out)
    with pytest.raises(InputError, match=message):
        write_folder(out, "compile", SECOND)
    assert contents(out) == before


def test_line_endings_and_deleted_files_are_no_edits(out):
    (out / "a.c").write_bytes(b"one\r\n")
    (out / "same.h").unlink()
    write_folder(out, "compile", SECOND)
    assert (out / "a.c").read_text() + (out / "same.h").read_text() == "two\nsame\n"


def test_another_jobs_folder_is_refused(out):
    with pytest.raises(InputError, match="crumbc compile"):
        write_folder(out, "compare", SECOND)


def test_a_file_in_the_folders_place_is_refused(out):
    with pytest.raises(InputError, match="is a file"):
        write_folder(out / "a.c" / "below", "compile", SECOND)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("failing", range(6))
def test_a_failure_at_any_move_leaves_the_folder_as_it_was(out, monkeypatch, failing, failure):
    before, rename, moves = contents(out), Path.rename, iter(range(100))

    def flaky(source, destination):
        if next(moves) == failing:
            raise failure
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", flaky)
    with pytest.raises(InputError if isinstance(failure, OSError) else KeyboardInterrupt):
        write_folder(out, "compile", SECOND)
    assert contents(out) == before


@pytest.mark.parametrize("layout", FORMATS)
def test_a_second_model_does_not_replace_the_first(layout, tmp_path, monkeypatch):
    text = "(float[1,4] x) => (float[1,2] y) {y = MatMul(x, w)}"
    model, out = write_onnx(tmp_path / "m.onnx", text, w=noise(4, 2)), tmp_path / "out"
    for _ in range(2):
        sim.compile(model, out, name="a_rather_long_name", bits=8, calib=noise(8, 4), format=layout)
    before = contents(out)
    monkeypatch.delattr(Job, "build")
    with pytest.raises(InputError, match="holds the C of 'a_rather_long_name'"):
        sim.compile(model, out, name="second", bits=8, calib=noise(8, 4), format=layout)
    assert contents(out) == before


def test_a_second_stream_does_not_replace_the_first(tmp_path):
    spec = {"channels": 1, "window": 2, "range": [0, 9]}
    build_stream(spec, tmp_path, "first")
    with pytest.raises(InputError, match="holds the C of 'first'"):
        build_stream(spec, tmp_path, "second")
