"""Orders the units between two dense layers so that those which rarely fire come last.

Dense kernels skip the zeros at the end of their input.
"""

from dataclasses import replace
from math import prod

import numpy as np

from crumbc.compiler.graph import FloatGraph, Node, evaluate
from crumbc.compiler.graph.execute import Tensors
from crumbc.compiler.ops import Conv, Op
from crumbc.compiler.quantize.sharing import weight_groups


def sort_by_activity(graph: FloatGraph, inputs: Tensors) -> FloatGraph:
    dense = {
        node.name: node.op
        for node, *sharers in weight_groups(graph)
        if not sharers and isinstance(node.op, Conv) and _is_plain_dense(graph, node)
    }
    readers = {name: graph.sole_reader(name) for name, op in dense.items() if op.clamp[0] == 0}
    pairs = {name: reader.name for name, reader in readers.items() if reader and reader.name in dense}
    if not pairs:
        return graph
    for writer, values in evaluate(graph, inputs, pairs).items():
        order = np.argsort((values == 0).reshape(len(values), -1).mean(0), kind="stable")
        first, second = dense[writer], dense[pairs[writer]]
        dense[writer] = replace(first, weights=first.weights[order], bias=first.bias[order])
        dense[pairs[writer]] = replace(second, weights=second.weights[..., order])
    return graph.with_ops(dense)


def _is_plain_dense(graph: FloatGraph, node: Node[Op]) -> bool:
    """It reads one vector, whole, and writes one."""
    assert isinstance(node.op, Conv)
    sizes = [prod(graph.shapes[name]) for name in (node.name, *node.inputs)]
    return sizes == [*node.op.rows.shape] and node.op.window.kernel == (1, 1)
