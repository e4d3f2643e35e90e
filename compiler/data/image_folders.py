"""Reads a folder of images, with one subfolder for each class or with none."""

from math import prod
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from crumbc.compiler.data.dataset import check_size
from crumbc.compiler.data.layout import image_layout
from crumbc.compiler.errors import InputError
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import Shape
from crumbc.compiler.progress import track

_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def read_images(folder: Path, shape: Shape | None) -> dict[str, Array]:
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
    check_size(len(paths) * height * width * channels, str(folder))
    images = np.empty((len(paths), height, width, channels), np.uint8)
    for image, path in zip(images, track(paths, "Reading images"), strict=True):
        resized = _open(path).convert(_MODES[channels]).resize((width, height), Image.Resampling.BILINEAR)
        image[:] = np.asarray(resized).reshape(image.shape)
    arrays: dict[str, Array] = {"x": images.transpose(0, 3, 1, 2) if planar else images}
    if nested:
        names = np.array([path.parts[0] for path in nested])
        arrays["y"] = names.astype(np.int64) if np.char.isdecimal(names).all() else names
    return arrays


def _is_image(path: Path) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
    return path.suffix.lower() in _SUFFIXES and not hidden


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image ({error}). Remove or replace it.") from error
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image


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
