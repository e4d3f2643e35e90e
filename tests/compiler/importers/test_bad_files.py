"""Files that are damaged, too large, or not what they seem end in a clear InputError."""

import json
import zipfile
from contextlib import suppress

import h5py
import numpy as np
import onnx
import pytest

from crumbc.compiler.errors import InputError
from crumbc.compiler.importers import import_model, limits
from tests.support.model_files import noise, write_onnx
from tests.support.needs import shared

DENSE = "(float[1, 4] x) => (float[1, 2] y) { y = MatMul(x, w) }"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"a,b\n1,2\n", "not a model file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>", "a web page"),
        (b"\x80\x04\x95", "pickle"),
        (b"\x08\x07", "damaged or cut short"),
    ],
)
def test_other_files_are_named_for_what_they_are(content, cause, tmp_path):
    (tmp_path / "model.tflite").write_bytes(content)
    with pytest.raises(InputError, match=rf"model\.tflite: .*{cause}"):
        import_model(tmp_path / "model.tflite")


def test_what_is_no_file(tmp_path):
    for source, cause in [
        (tmp_path / "no.onnx", "No such file"),
        (tmp_path, "not a file"),
        (3, "Pass a Keras"),
    ]:
        with pytest.raises(InputError, match=cause):
            import_model(source)


def test_the_name_of_a_file_does_not_matter(tmp_path):
    assert import_model(write_onnx(tmp_path / "model.tflite", DENSE, w=noise(4, 2))).inputs == {"x": (1, 4)}


@pytest.mark.parametrize(
    ("name", "trials"),
    [
        ("hello_world_int8.tflite", 300),
        ("mnist8_cntk.onnx", 300),
        ("tinymaix_mnist_dw.h5", 3),
        ("har_lstm.keras", 3),
    ],
)
def test_damaged_files(name, trials, tmp_path):
    original, path = np.fromfile(shared(f"wild/{name}"), np.uint8), tmp_path / name
    for length in (9, len(original) // 2, len(original) - 40):
        original[:length].tofile(path)
        with pytest.raises(InputError, match="damaged or cut short"):
            import_model(path)
    random = np.random.default_rng(0)
    for _ in range(trials):
        damaged = original.copy()
        damaged[random.integers(-1300, 1300, 3)] = random.integers(0, 256, 3)  # the ends hold the structure
        damaged.tofile(path)
        with suppress(InputError):  # a changed name or weight leaves a valid model
            import_model(path)


def test_weights_that_are_not_numbers(tmp_path):
    with pytest.raises(InputError, match="layer 'y' has weights that are NaN"):
        import_model(write_onnx(tmp_path / "m.onnx", DENSE, w=np.full((4, 2), np.nan, np.float32)))


@pytest.mark.parametrize(
    ("step", "amounts"),
    [
        ("Expand(x, n)", [10**6, 10**6, 4]),
        ("Tile(x, n)", [10**6, 10**6]),
        ("Pad(x, n)", [0, 0, 10**6, 10**6]),
        ("ConstantOfShape(n)", [10**6, 10**6]),
        ('Resize(x, "", "", n)', [1, 10**12]),
    ],
)
def test_huge_tensors_are_refused_before_they_are_made(step, amounts, tmp_path):
    with pytest.raises(InputError, match="the limit is 33,554,432"):
        import_model(
            write_onnx(tmp_path / "m.onnx", f"(float[1, 4] x) => (float[A, B] y) {{ y = {step} }}", n=amounts)
        )


def test_an_endless_loop_meets_the_limit_on_layers(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LAYERS", 100)
    text = """(float[4] x) => (float[4] y) {
        y = Loop<body = step (int64 i, bool go, float[4] a) => (bool go, float[4] a) {}>("", "", x)
    }"""
    with pytest.raises(InputError, match="with loops unrolled"):
        import_model(write_onnx(tmp_path / "m.onnx", text))


def test_large_files_are_refused_unread(tmp_path):
    with (tmp_path / "big.tflite").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 268,435,456"):
        import_model(tmp_path / "big.tflite")


def test_an_archive_is_measured_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "m.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config.json", " " * 20_000)
        archive.writestr("model.weights.h5", "")
    with pytest.raises(InputError, match="once unpacked"):
        import_model(tmp_path / "m.keras")


def external_link(file, other):
    file["w"] = h5py.ExternalLink(str(other), "w")


def external_storage(file, other):
    file.create_dataset("w", (4,), "u1", external=[(str(other), 0, 4)])


def vast_and_empty(file, other):
    file.create_dataset("w", (10**6, 10**6), "f4", chunks=(1, 64))


def weights_alone(file, other):
    del file.attrs["model_config"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (external_link, "a link to another place"),
        (external_storage, "stored in another file"),
        (vast_and_empty, "the limit is"),
        (weights_alone, r"only weights.*model\.save"),
    ],
)
def test_hdf5_files_hold_all_of_their_model(spoil, cause, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["w"] = noise(4)
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.attrs["model_config"] = json.dumps({})
        spoil(file, tmp_path / "other.h5")
    with pytest.raises(InputError, match=cause):
        import_model(tmp_path / "m.h5")


def test_onnx_data_files_must_lie_in_the_models_folder(tmp_path):
    (tmp_path / "models").mkdir()
    path, weights = tmp_path / "models" / "m.onnx", noise(4, 2)
    model = onnx.load(write_onnx(path, DENSE, w=weights))
    onnx.save(model, path, save_as_external_data=True, location="w.data", size_threshold=0)
    np.testing.assert_array_equal(import_model(path).nodes[0].op.rows, weights.T)

    path.with_name("w.data").rename(tmp_path / "w.data")
    with pytest.raises(InputError, match="which is missing"):
        import_model(path)
    path.with_name("w.data").symlink_to(tmp_path / "w.data")
    for location in ("w.data", "../w.data", str(tmp_path / "w.data")):
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(InputError, match="outside its own folder"):
            import_model(path)
