"""Kernels for cores with SMLAD. docs/kernels.md describes them."""
