"""Small float graphs with random weights, and data for them."""

import numpy as np

from crumbc.compiler.data import Dataset
from crumbc.compiler.graph import Graph, Node
from crumbc.compiler.numerics.window import Window
from crumbc.compiler.ops import Conv, Pool, Reshape, Softmax

RELU = (0.0, np.inf)


class Net:
    """Each layer reads the one before it, unless told otherwise."""

    def __init__(self, shape, seed=0):
        self.rng, self.input_shape, self.nodes = np.random.default_rng(seed), shape, []

    @property
    def last(self):
        return self.nodes[-1].name if self.nodes else "x"

    @property
    def shape(self):
        return self.graph().shapes[self.last]

    def normal(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def add(self, op, *inputs, name=None):
        self.nodes.append(Node(name or f"{op.kind}{len(self.nodes)}", op, inputs or (self.last,)))
        return self.last

    def conv(self, channels, kernel=1, groups=1, same=True, name=None, **options):
        weights = self.normal(channels, kernel, kernel, self.shape[-1] // groups)
        window = Window((kernel, kernel))
        window = window.padded_same(self.shape) if same else window
        op = Conv(
            weights * np.float32((2 / weights[0].size) ** 0.5),
            self.normal(channels) / 4,
            window,
            groups,
            **options,
        )
        return self.add(op, name=name)

    def flatten(self):
        return self.add(Reshape((1, int(np.prod(self.shape)))))

    def graph(self):
        return Graph({"x": self.input_shape}, tuple(self.nodes), {"y": self.last})

    def data(self, count):
        """Neighbouring values are correlated, as in real signals, which error compensation relies on."""
        noise = self.normal(count, *self.input_shape)
        common = self.normal(count, *[1] * (len(self.input_shape) - 1), self.input_shape[-1])
        return Dataset({"x": (noise + np.roll(noise, 1, -1) + np.roll(noise, 1, -2)) / 3 + common})


def small_classifier():
    net = Net((1, 8, 8, 4))
    net.conv(16, 3, clamp=RELU, name="stem")
    net.conv(16, 3, groups=16, clamp=RELU, name="spatial")
    net.conv(32, clamp=RELU, name="mix")
    net.add(Pool.over(net.shape, False))
    net.flatten()
    net.conv(6, dense=True, name="head")
    net.add(Softmax())
    return net
