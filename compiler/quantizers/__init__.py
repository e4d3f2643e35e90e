"""Scalar quantizers."""
