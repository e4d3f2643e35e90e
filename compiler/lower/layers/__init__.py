"""Lowerings of the operators other than convolution. Every core shares them."""
