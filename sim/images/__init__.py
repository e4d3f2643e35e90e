"""Low-bit images: fits the encoder to a model's data, runs its C, and puts it in front of the model."""

from crumbc.sim.images.fitting import fit_packing
from crumbc.sim.images.packed_input import with_packed_input
from crumbc.sim.native.images import degrade, encode_images

__all__ = ["degrade", "encode_images", "fit_packing", "with_packed_input"]
