"""Modelled cycles per element of the operators other than convolution."""

import argparse
import re
from math import prod

import numpy as np

from benchmarks.common import publish
from crumbc import runtime_c
from crumbc.compiler.graph import Graph, IntGraph, Node
from crumbc.compiler.numerics.encoding import Encoding
from crumbc.compiler.numerics.window import Shape, Window
from crumbc.compiler.ops import (
    Add,
    Affine,
    ArgMax,
    Map,
    Multiply,
    Normalize,
    Op,
    Pool,
    PRelu,
    Rearrange,
    Recurrence,
    Resize,
    Softmax,
    X,
    call,
)
from crumbc.compiler.pipeline import generate
from crumbc.sim.measure import measure
from crumbc.targets import cores

CORES = ("cortex-m4", "cortex-m0plus", "rv32imc")
IMAGE, PIXEL, NARROW, ROWS = (16, 16, 16), (1, 1, 16), (16, 16, 3), (16, 64)
STEPS, UNITS = 8, 32


def cases() -> dict[str, tuple[Op, list[Shape], int]]:
    """Each operator, with the shapes and the width of its inputs."""
    halving, slopes = Window((2, 2), (2, 2)), np.linspace(0.1, 0.5, 16, dtype=np.float32)
    (image, other), (narrow,) = Rearrange.positions(IMAGE, IMAGE), Rearrange.positions(NARROW)
    padded = np.pad(image, [(1, 1), (1, 1), (0, 0)], constant_values=-1)
    doubled = np.arange(32) / 2 - 0.25
    return {
        "max pool 2x2": (Pool(halving, maximum=True), [IMAGE], 8),
        "max pool 2x2, 3 channels": (Pool(halving, maximum=True), [NARROW], 8),
        "max pool 1x2": (Pool(Window((1, 2), (1, 2)), maximum=True), [IMAGE], 8),
        "max pool 3x3, stride 2": (Pool(Window((3, 3), (2, 2)).padded_same(IMAGE), maximum=True), [IMAGE], 8),
        "average pool 2x2": (Pool(halving), [IMAGE], 8),
        "global average pool": (Pool.over(IMAGE), [IMAGE], 8),
        "global max pool": (Pool.over(IMAGE, maximum=True), [IMAGE], 8),
        "add": (Add(), [IMAGE, IMAGE], 8),
        "add, 16 bits": (Add(), [IMAGE, IMAGE], 16),
        "multiply": (Multiply(), [IMAGE, IMAGE], 8),
        "multiply, 16 bits": (Multiply(), [IMAGE, IMAGE], 16),
        "multiply by channel": (Multiply(), [IMAGE, PIXEL], 8),
        "affine by channel": (Affine(slopes, slopes), [IMAGE], 8),
        "affine by channel, 16 bits": (Affine(slopes, slopes), [IMAGE], 16),
        "PReLU": (PRelu(slopes), [IMAGE], 8),
        "table": (Map(call("tanh", X)), [IMAGE], 8),
        "table, 16 bits": (Map(call("tanh", X)), [IMAGE], 16),
        "softmax": (Softmax(), [ROWS], 8),
        "layer norm, 16 bits": (Normalize(), [ROWS], 16),
        "argmax": (ArgMax(64), [ROWS], 8),
        "concatenate channels": (Rearrange(np.concatenate([image, other], 2)), [IMAGE, IMAGE], 8),
        "pad": (Rearrange(padded, np.zeros(1, np.float32)), [IMAGE], 8),
        "NCHW to NHWC": (Rearrange(narrow.reshape(3, 16, 16).transpose(1, 2, 0)), [NARROW], 8),
        "nearest resize": (Rearrange(image.repeat(2, 0).repeat(2, 1)), [IMAGE], 8),
        "bilinear resize": (Resize(doubled, doubled), [IMAGE], 8),
    }


def graph_of(layers: dict[str, tuple[Op, list[Shape], int]]) -> IntGraph:
    """One independent layer for each case."""
    inputs, nodes, encodings = {}, [], {}
    for name, (op, shapes, bits) in layers.items():
        names = tuple(f"{name} {index}" for index in range(len(shapes)))
        sources = [Encoding.covering((-2, 2), bits)] * len(shapes)
        encodings |= dict(zip(names, sources, strict=True)) | {name: op.encoding(sources, (-4, 4), bits)}
        inputs |= dict(zip(names, shapes, strict=True))
        nodes.append(Node(name, op.to_integer(sources, encodings[name], shapes), names))
    return Graph(inputs, tuple(nodes), {node.name: node.name for node in nodes}, encodings=encodings)


def gate_cycles(cell: str, core: str, cc: str | None) -> float:
    """Cycles for each unit in each step, apart from the matrix products."""
    width = UNITS * (4 if cell == "lstm" else 3)
    weights = np.random.default_rng(0).normal(0, 0.1, (width, UNITS)).astype(np.float32)
    op = Recurrence(weights, np.zeros(width, np.float32), cell=cell)
    graph = graph_of({cell: (op, [(STEPS, width)], 16)})
    spent = measure(generate(graph, cores()[core].family, "model"), cores()[core], cc=cc).by_function
    source = runtime_c.sources()["crumb_recurrence.c"]
    own = set(re.findall(r"^\w.*?(\w+)\(", source, re.MULTILINE))
    return sum(cycles for name, cycles in spent.items() if name.split(".")[0] in own) / (STEPS * UNITS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gcc", action="store_true", help="use GCC, and leave the docs as they are")
    use_gcc = parser.parse_args().gcc
    graph = graph_of(cases())
    table: dict[str, list[float]] = {}
    for name in CORES:
        core = cores()[name]
        cc = (
            {"thumb": "arm-none-eabi-gcc", "riscv32": "riscv64-unknown-elf-gcc"}[core.isa]
            if use_gcc
            else None
        )
        spent = measure(generate(graph, core.family, "model"), core, cc=cc).by_layer
        for node in graph.nodes:
            elements = max(prod(graph.shapes[tensor]) for tensor in (node.name, *node.inputs))
            table.setdefault(node.name, []).append(spent[node.name] / elements)
        for cell in ("lstm", "gru"):
            table.setdefault(f"{cell.upper()} gates", []).append(gate_cycles(cell, name, cc))
    rows = [[label, *(f"{cycles:.1f}" for cycles in figures)] for label, figures in table.items()]
    if use_gcc:
        print(*(" | ".join(row) for row in rows), sep="\n")
    else:
        publish("operators.md", "cycles", ["operator", *CORES], rows)


if __name__ == "__main__":
    main()
