"""Runs the C image encoder on this computer."""

from pathlib import Path

import numpy as np

from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops.unpack import ImagePacking
from crumbc.sim.native.encoders import load_encoder


def camera_order(packing: ImagePacking, real: Array) -> Array:
    """A model's inputs as [image][row][column][channel]."""
    if packing.planar:
        return real.reshape(-1, packing.channels, packing.height, packing.width).transpose(0, 2, 3, 1)
    return real.reshape(-1, packing.height, packing.width, packing.channels)


def to_pixels(packing: ImagePacking, real: Array) -> Array:
    """The bytes that a camera would have given for a model's real inputs."""
    black, gain = packing.black.astype(np.float32), (255 / (packing.white - packing.black)).astype(np.float32)
    return np.ascontiguousarray(
        np.clip(np.rint((camera_order(packing, real) - black) * gain), 0, 255), np.uint8
    )


def encode_images(packing: ImagePacking, real: Array) -> Array:
    """Packed, as [image][row][byte]."""
    library = load_encoder("crumb_image.h", Path(__file__).with_name("crumb_image_batch.c"))
    ffi, pixels = library.ffi, to_pixels(packing, real)
    tables = {"codes": ffi.new("uint8_t[]", packing.codes.ravel().tolist())}
    if packing.diffuses:
        tables["levels"] = ffi.new("uint8_t[]", packing.levels.ravel().tolist())
    packed = np.empty((len(pixels), packing.height, packing.row_bytes), np.uint8)
    library.functions.encode_images(
        ffi.new("crumb_image_format *", packing.fields | tables),
        len(pixels),
        packing.height,
        ffi.from_buffer("uint8_t[]", pixels),
        ffi.new("int8_t[]", packing.error_bytes),
        ffi.from_buffer("uint8_t[]", packed),
        packing.row_bytes,
    )
    return packed


def degrade(packing: ImagePacking, real: Array) -> Array:
    """A model's real inputs as it will see them after the encoder, in the same shape."""
    rows = packing.look_up(packing.real_levels, encode_images(packing, real))
    images = rows.reshape(len(real), packing.height, packing.width, packing.channels)
    return (images.transpose(0, 3, 1, 2) if packing.planar else images).reshape(real.shape)
