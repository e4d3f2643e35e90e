"""Low-bit images: fits an encoder to a model's data, and puts it in front of the model."""

from crumbc.compiler.images.encoder import camera_order, degrade, to_pixels
from crumbc.compiler.images.fitting import fit_packing
from crumbc.compiler.images.front_end import FrontEnd, attach_front_end
from crumbc.compiler.images.packed_input import with_packed_input

__all__ = [
    "FrontEnd",
    "attach_front_end",
    "camera_order",
    "degrade",
    "fit_packing",
    "to_pixels",
    "with_packed_input",
]
