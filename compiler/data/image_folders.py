"""Reads a folder of images, with one subfolder for each class or with none."""

import warnings
from math import prod
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from crumbc.compiler.data.layout import image_layout
from crumbc.compiler.data.spool import Spool, check_bytes
from crumbc.compiler.errors import InputError, as_damage
from crumbc.compiler.numerics.series import Series
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.progress import track

_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # Pillow hands some others to programs
_MOST_PIXELS = 128_000_000
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def read_images(folder: Path, shape: Shape | None) -> dict[str, Series]:
    """Pixels from 0 to 255, in the model's size, colours and order of axes."""
    found = (path.relative_to(folder) for path in folder.glob("*/**/*"))
    nested = sorted(filter(_is_image, found))
    loose = sorted(filter(_is_image, (Path(path.name) for path in folder.iterdir())))
    if nested and loose:
        raise InputError(f"{folder / loose[0]} has no class. Move it into one of the subfolders, or away.")
    paths = [folder / path for path in nested or loose]
    if not paths:
        raise InputError(f"{folder} holds no images ({', '.join(sorted(_SUFFIXES))})")
    (height, width, channels), planar = _layout(shape, paths[0])
    check_bytes(len(paths) * height * width * channels, str(folder))
    images = Spool((channels, height, width) if planar else (height, width, channels), np.uint8)
    for path in track(paths, "Reading images"):
        resized = _open(path, _MODES[channels]).resize((width, height), Image.Resampling.BILINEAR)
        pixels = np.atleast_3d(np.asarray(resized))
        images.write((pixels.transpose(2, 0, 1) if planar else pixels).tobytes())
    arrays: dict[str, Series] = {"x": images}
    if nested:
        names = np.array([path.parts[0] for path in nested])
        arrays["y"] = names.astype(np.int64) if np.char.isdecimal(names).all() else names
    return arrays


def _is_image(path: Path) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
    return path.suffix.lower() in _SUFFIXES and not hidden


def _open(path: Path, mode: str | None = None) -> Image.Image:
    if not path.is_file():
        raise InputError(f"{path} is not a plain file. Remove it.")
    damage = as_damage(f"{path} cannot be read as an image ({{}}). Remove or replace it.")
    with damage, warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as file:
        if file.width * file.height > _MOST_PIXELS:
            raise ValueError(f"it has {file.width}x{file.height} pixels, and the limit is {_MOST_PIXELS:,}")
        image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return image.convert(mode) if mode else image


def _layout(shape: Shape | None, first: Path) -> tuple[tuple[int, int, int], bool]:
    """As the model's input has it, or for a flat input, as the first image does."""
    if found := image_layout(shape or ()):
        return found
    image = _open(first)
    pixels = image.height * image.width
    size = prod(shape) if shape else pixels * Image.getmodebands(Image.getmodebase(image.mode))
    if size not in (pixels, 3 * pixels):
        raise InputError(
            f"{first} has {image.width}x{image.height} pixels, which do not make the model's input of "
            f"shape {shape}. Prepare the samples yourself and save them as an .npz."
        )
    return (image.height, image.width, size // pixels), False
