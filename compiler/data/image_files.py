"""Opens image files as 8-bit pixels that show what the file does."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from crumbc.compiler.errors import InputError, as_damage

KINDS = "BMP, GIF, JPEG, PGM, PNG, PPM, TIFF or WebP"

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # Pillow hands some others to programs
# Also those that cannot be read, so that they are refused and not passed over.
_SUFFIXES = """
    apng bmp dib gif jfif jif jpe jpeg jpg pbm pfm pgm pjp pjpeg png pnm ppm tif tiff webp
    arw avif cr2 cr3 dcm dds dng eps exr hdr heic heif hif j2k jp2 jpf jpx jxl nef orf pam pcx psd qoi raf
    ras rw2 sgi svg tga xbm xcf xpm
"""
_MOST_PIXELS = 128_000_000
_LEAST_LEVELS, _LEAST_CONTRAST, _FLAT = 8, 64, 8  # of 255


def is_image(path: Path) -> bool:
    if path.is_dir():
        return False
    if path.suffix[1:].lower() in _SUFFIXES.split():
        return True
    try:
        with _opened(path):
            return True
    except InputError:
        return False


def white_levels(paths: Sequence[Path]) -> dict[str, float]:
    """The value of white in each mode of more than 8 bits. Files do not say, and one image may be dark."""
    peaks: dict[str, tuple[float, Path]] = {}
    for path in paths:
        with _opened(path) as file:
            if _is_deep(file):
                values = np.asarray(file)
                if not (np.isfinite(values).all() and values.min() >= 0):
                    raise _unknown_range(path, f"run from {values.min():g} to {values.max():g}")
                peaks[file.mode] = max(peaks.get(file.mode, (0, path)), (float(values.max()), path))
    levels = {}
    for mode, (peak, path) in peaks.items():
        usual = (1, 256) if mode == "F" else (256, 65536)
        fitting = [it for it in usual if peak == 0 or it * _LEAST_LEVELS / 256 <= peak <= it * 1.01]
        if not fitting:
            raise _unknown_range(path, f"reach {peak:g}")
        levels[mode] = float(fitting[0])
    return levels


def open_image(path: Path, whites: Mapping[str, float], mode: str | None = None) -> Image.Image:
    with _opened(path) as file:
        image = ImageOps.exif_transpose(file)
        if _is_deep(image):  # `convert` would clip it
            levels = np.asarray(image, np.float64) * 256 / whites[file.mode]
            image = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
        if mode in ("L", "RGB") and image.has_transparency_data:
            image = _without_alpha(image.convert("RGBA"))
        return image.convert(mode) if mode else image


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    if not path.is_file():
        raise InputError(f"{path} is not a plain file. Remove it.")
    damage = as_damage(f"{path} cannot be read as an image ({{}}). Save it as {KINDS}, or remove it.")
    with damage, warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as file:
        if file.width * file.height > _MOST_PIXELS:
            raise ValueError(f"it has {file.width}x{file.height} pixels, and the limit is {_MOST_PIXELS:,}")
        yield file


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _unknown_range(path: Path, finding: str) -> InputError:
    return InputError(
        f"{path}: its pixels {finding}, so the values of black and white cannot be told. "
        "Save the images with 8 bits, or their values as an .npz."
    )


def _without_alpha(image: Image.Image) -> Image.Image:
    """Keras and torchvision drop the alpha, which suits a photo. A drawing's shape is in it."""
    alpha, grey = np.asarray(image.getchannel("A")), np.asarray(image.convert("L"))
    if not alpha.any() and not np.ptp(grey):
        raise ValueError("it is wholly transparent")
    if not np.ptp(alpha):
        return image
    strokes, behind = grey[alpha > alpha.max() // 2], grey[alpha == alpha.min()]
    ink, paper = float(np.median(strokes)), float(np.median(behind))
    if np.median(np.abs(strokes - ink)) > _FLAT or np.ptp(behind) > _LEAST_CONTRAST:
        return image
    is_light = paper > ink if abs(paper - ink) >= _LEAST_CONTRAST else ink < 128
    return Image.alpha_composite(Image.new("RGBA", image.size, "white" if is_light else "black"), image)
