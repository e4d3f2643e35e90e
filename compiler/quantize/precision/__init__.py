"""Chooses how finely each tensor of activations is held, by the error that rounding it causes."""

from crumbc.compiler.quantize.precision.choice import Precision, choose_precision

__all__ = ["Precision", "choose_precision"]
