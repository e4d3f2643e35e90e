"""What a layer's weights should be, given the errors that are already in its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crumbc.compiler.graph import Node
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.ops import Conv, Weighted

_RIDGE = 0.01  # of each input's variance, pulling toward the trained weights
_DAMPING = 0.003  # of the mean variance, so that inputs which never varied here still count
_SCARCITY = 0.07  # times inputs per patch, is added to both: few patches say little about many inputs
_MOST_VALUES = 40_000_000  # in the patches of one layer
MOST_INPUTS = 4096
"""Error compensation takes cubic time, so in wider layers it covers this many of the liveliest inputs."""


@dataclass(frozen=True)
class Objective:
    """Rounding `weights` to `q` costs `(weights - q) @ hessian @ (weights - q)` in squared output error.

    Arrays are by group, and a group's inputs are in order of falling variance.
    """

    weights: Array  # [group][channel][input]
    hessian: Array  # [group][input][input], of the first MOST_INPUTS
    order: Array  # [group][input]: where each input stands in the layer
    mean_input: Array  # [group][input], in the layer's order
    mean_output: Array  # [group][channel]

    def in_layer_order(self, values: Array) -> Array:
        """[group][channel][input] values as the layer's [channel][input]."""
        restored = np.take_along_axis(values, np.argsort(self.order)[:, None], 2)
        return restored.reshape(-1, values.shape[2])

    def bias_for(self, rows: Array) -> Array:
        """The bias with which these weights give the float network's mean output."""
        by_group = rows.reshape(self.weights.shape)
        return np.asarray(self.mean_output - (by_group @ self.mean_input[..., None])[..., 0]).ravel()


def sample_patches(
    op: Weighted, clean: Sequence[Array], noisy: Sequence[Array], rng: np.random.Generator, share: float = 1
) -> tuple[Array, Array]:
    """Patches of the `noisy` inputs, and the outputs (before any clamp) that the `clean` ones give."""
    channels, fan_in = op.rows.shape
    groups = len(op.patches(*(x[:1] for x in clean)))
    total = len(clean[0]) * op.macs(*(x.shape[1:] for x in clean)) // op.weights.size
    wanted = int(share * min(np.clip(256 * fan_in, 8192, 65536), _MOST_VALUES // (groups * fan_in)))
    pick = np.sort(rng.choice(total, min(total, max(wanted, 1)), replace=False))

    patches = op.patches(*clean, pick=pick)
    rows, bias = op.rows.reshape(groups, -1, fan_in), op.bias.reshape(groups, 1, -1)
    outputs = patches @ rows.transpose(0, 2, 1) + bias
    if noisy is clean:
        return patches, outputs
    if isinstance(op, Conv) and len(clean) > 1:  # the weights can also make up for the residual's error
        lost = clean[1].reshape(-1, channels)[pick] - noisy[1].reshape(-1, channels)[pick]
        outputs += lost.reshape(len(pick), groups, -1).transpose(1, 0, 2)
    return op.patches(*noisy, pick=pick), outputs


def regress(op: Weighted, patches: Array, outputs: Array) -> Objective:
    """Ridge regression of the outputs on the patches."""
    groups, count, fan_in = patches.shape
    trained = op.rows.reshape(groups, -1, fan_in)
    mean_input, mean_output = (x.mean(1, dtype=np.float64) for x in (patches, outputs))
    unexplained = outputs - patches @ trained.transpose(0, 2, 1)
    centred = patches - mean_input[:, None].astype(np.float32)
    size = np.maximum(np.abs(centred).max((1, 2), keepdims=True), 1e-37)  # keeps squares inside float32
    centred /= size

    order = np.argsort(-np.einsum("gpi,gpi->gi", centred, centred), kind="stable")
    if fan_in > MOST_INPUTS:
        lively = np.take_along_axis(centred, order[:, None, :MOST_INPUTS], 2)
        ranks = np.broadcast_to(np.arange(MOST_INPUTS), (groups, MOST_INPUTS))
    else:  # reordering the small products is far cheaper than reordering the patches
        lively, ranks = centred, order
    across = lively.transpose(0, 2, 1)
    group = np.arange(groups)[:, None]
    hessian = (across @ lively)[group[..., None], ranks[..., None], ranks[:, None]].astype(np.float64) / count
    pull = (across @ (unexplained - unexplained.mean(1, keepdims=True)))[group, ranks] / count

    variance = np.einsum("gii->gi", hessian)  # a view
    doubt = _SCARCITY * min(fan_in / count, 1)
    variance += (_RIDGE + doubt) * variance + (_DAMPING + doubt) * variance.mean(1, keepdims=True) + 1e-12
    weights = np.take_along_axis(trained, order[:, None], 2).astype(np.float64)
    if pull.any():
        weights[..., :MOST_INPUTS] += np.linalg.solve(hessian, pull / size).transpose(0, 2, 1)
    return Objective(weights, hessian * size.astype(np.float64) ** 2, order, mean_input, mean_output)


def group_objective(
    group: Sequence[Node[Weighted]], tensors: Tensors, rng: np.random.Generator, share: float = 1
) -> Objective:
    """For weights that these layers share, from the float network's own tensors."""
    inputs = [[tensors[name] for name in node.inputs] for node in group]
    parts = [
        sample_patches(node.op, x, x, rng, share / len(group)) for node, x in zip(group, inputs, strict=True)
    ]
    patches, outputs = (np.concatenate(arrays, 1) for arrays in zip(*parts, strict=True))
    return regress(group[0].op, patches, outputs)
