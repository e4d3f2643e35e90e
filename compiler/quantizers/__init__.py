"""Scalar quantizers: their designs, how a support is chosen, and rounding by their own thresholds."""

from crumbc.compiler.quantizers.coding import Coded, LayerToCode, Score, code_layers
from crumbc.compiler.quantizers.design import Design, Request
from crumbc.compiler.quantizers.registry import (
    check_request,
    default_bits,
    quantizer_names,
    register_quantizer,
)
from crumbc.compiler.quantizers.settings import QuantizerSettings
from crumbc.compiler.quantizers.supports import make_design

__all__ = [
    "Coded",
    "Design",
    "LayerToCode",
    "QuantizerSettings",
    "Request",
    "Score",
    "check_request",
    "code_layers",
    "default_bits",
    "make_design",
    "quantizer_names",
    "register_quantizer",
]
