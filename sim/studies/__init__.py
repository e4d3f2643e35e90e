"""Studies of quantizers, low-bit images and sensor streams, on any model: tables, JSON and plots."""

from crumbc.sim.studies.formats import study_formats
from crumbc.sim.studies.inputs import study_inputs
from crumbc.sim.studies.layers import study_layers
from crumbc.sim.studies.quantizers import study_quantizers
from crumbc.sim.studies.result import Study
from crumbc.sim.studies.stream import study_stream
from crumbc.sim.studies.support import study_support

__all__ = [
    "Study",
    "study_formats",
    "study_inputs",
    "study_layers",
    "study_quantizers",
    "study_stream",
    "study_support",
]
