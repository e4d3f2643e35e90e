import numpy as np
import pytest
from PIL import Image

from crumbc.compiler.data import load_samples
from crumbc.compiler.errors import InputError

GREY = np.linspace(0, 255, 30).astype(np.uint8).reshape(5, 6)


def pixels(folder):
    return load_samples(folder, {"in": (5, 6)}, None).inputs["in"][:]


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.parametrize(("ink", "expected"), [(255, GREY), (0, 255 - GREY)])
def test_strokes_on_a_transparent_ground(mode, ink, expected, tmp_path):
    Image.fromarray(np.dstack([np.full_like(GREY, ink), GREY])).convert(mode).save(tmp_path / "a.png")
    np.testing.assert_array_equal(pixels(tmp_path)[0], expected)


def test_a_photo_loses_its_alpha(tmp_path):
    Image.fromarray(np.dstack([GREY, np.where(GREY > 240, 0, 255).astype(np.uint8)])).save(tmp_path / "a.png")
    np.testing.assert_array_equal(pixels(tmp_path)[0], GREY)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("i4", 1), ("i4", 257), ("u2", 257), ("u2", 1), ("f4", 1), ("f4", 1 / 255)]
)
def test_deep_images_share_one_white(dtype, scale, tmp_path):
    for name, image in ("a", GREY), ("dark", GREY // 200):
        Image.fromarray((image * float(scale)).astype(dtype)).save(tmp_path / f"{name}.tiff")
    np.testing.assert_array_equal(pixels(tmp_path), [GREY, GREY // 200])


@pytest.mark.parametrize("image", [GREY.astype("i4") << 20, GREY.astype("f4") - 9, GREY.astype("f4") / 60])
def test_an_unknown_range_is_refused(image, tmp_path):
    Image.fromarray(image).save(tmp_path / "a.tif")
    with pytest.raises(InputError, match=r"a\.tif: its pixels .* cannot be told"):
        pixels(tmp_path)


def test_no_image_is_passed_over(tmp_path):
    for name in "a.jfif", "b.JPE", "c", "d.jpg_large":
        Image.fromarray(GREY).save(tmp_path / name, "JPEG")
    (tmp_path / "notes.txt").write_text("P1 was tired")
    assert len(pixels(tmp_path)) == 4
    (tmp_path / "e.heic").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(InputError, match=r"e\.heic cannot be read as an image"):
        pixels(tmp_path)
