"""Numbers: array primitives, windows, and how activations and weights are encoded."""
