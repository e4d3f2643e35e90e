"""Runs the C image encoder on this computer."""

from pathlib import Path

import numpy as np

from crumbc.compiler.images import to_pixels
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops.unpack import ImagePacking
from crumbc.sim.native.encoders import load_encoder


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
