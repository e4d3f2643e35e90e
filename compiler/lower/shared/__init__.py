"""Lowerings of the convolution kernels that several families use."""
