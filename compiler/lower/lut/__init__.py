"""Convolutions for 32-bit cores without SMLAD. docs/kernels.md describes them."""
