"""Runs builds of a model under GCC's sanitizers, and checks them against the integer oracle."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from crumbc.compiler.emit.ports import ports_of
from crumbc.compiler.graph import evaluate_integer
from crumbc.sim.harness import render_harness
from tests.support.differential import strict_toolchain


def _end_to_end(arrays):
    return np.hstack([np.ascontiguousarray(x).reshape(len(x), -1).view(np.uint8) for x in arrays]).ravel()


def check_sanitized(graph, builds, inputs, sanitizers="address,undefined"):
    """`builds` are `Code`s of `graph`, each with a name of its own."""
    flags = (f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-pthread")
    toolchain = strict_toolchain("host", "gcc", ("-O0", *flags))
    names, count = [code.name for code in builds], len(next(iter(inputs.values())))
    files = {file: text for code in builds for file, text in code.files.items()}
    files["main.c"] = render_harness(
        Path(__file__).with_suffix(".c.j2"), "", graph, names=names, samples=count
    )
    with TemporaryDirectory() as folder:
        toolchain.link([*flags, *toolchain.compile(files, Path(folder)), "-o", "main"], Path(folder))
        given = _end_to_end(inputs.values()).tobytes()
        done = subprocess.run(Path(folder, "main"), input=given, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()[:2000]

    oracle = evaluate_integer(graph, inputs, graph.outputs.values())
    expected = _end_to_end(oracle[port.tensor] for port in ports_of(graph) if port.side == "output")
    runs = np.frombuffer(done.stdout, np.uint8).reshape(len(builds), 2, len(expected))
    wrong = [name for name, found in zip(names, runs, strict=True) if (found != expected).any()]
    assert not wrong, f"{wrong} differ from the oracle"
