"""The convolution kernels that several families use."""
