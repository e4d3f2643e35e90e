"""Kernels for the host and other cores whose C compiler vectorises."""
