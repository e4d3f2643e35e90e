"""Reads a folder of images, with one subfolder for each class or with none."""

from math import prod
from pathlib import Path

import numpy as np
from PIL import Image

from crumbc.compiler.data.image_files import KINDS, is_image, open_image, white_levels
from crumbc.compiler.data.layout import image_layout
from crumbc.compiler.data.spool import Spool, check_bytes
from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.series import Series
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.progress import track

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def read_images(folder: Path, shape: Shape | None) -> dict[str, Series]:
    """Pixels from 0 to 255, in the model's size, colours and order of axes."""
    nested, loose = (_images(folder, pattern) for pattern in ("*/**/*", "*"))
    if nested and loose:
        raise InputError(f"{folder / loose[0]} has no class. Move it into one of the subfolders, or away.")
    paths = [folder / path for path in nested or loose]
    if not paths:
        raise InputError(f"{folder} holds no images ({KINDS})")
    whites = white_levels(paths)
    (height, width, channels), planar = _layout(shape, paths[0], whites)
    check_bytes(len(paths) * height * width * channels, str(folder))
    images = Spool((channels, height, width) if planar else (height, width, channels), np.uint8)
    for path in track(paths, "Reading images"):
        resized = open_image(path, whites, _MODES[channels]).resize(
            (width, height), Image.Resampling.BILINEAR
        )
        pixels = np.atleast_3d(np.asarray(resized))
        images.write((pixels.transpose(2, 0, 1) if planar else pixels).tobytes())
    arrays: dict[str, Series] = {"x": images}
    if nested:
        arrays["y"] = np.array([path.parts[0] for path in nested])
    return arrays


def _images(folder: Path, pattern: str) -> list[Path]:
    found = (path.relative_to(folder) for path in folder.glob(pattern))
    shown = (it for it in found if not any(part.startswith(".") or part == "__MACOSX" for part in it.parts))
    return sorted(path for path in shown if is_image(folder / path))


def _layout(shape: Shape | None, first: Path, whites: dict[str, float]) -> tuple[tuple[int, int, int], bool]:
    """As the model's input has it, or for a flat input, as the first image does."""
    if found := image_layout(shape or ()):
        return found
    image = open_image(first, whites)
    pixels = image.height * image.width
    size = prod(shape) if shape else pixels * Image.getmodebands(Image.getmodebase(image.mode))
    if size not in (pixels, 3 * pixels):
        raise InputError(
            f"{first} has {image.width}x{image.height} pixels, which do not make the model's input of "
            f"shape {shape}. Prepare the samples yourself and save them as an .npz."
        )
    return (image.height, image.width, size // pixels), False
