"""Random networks, from the file to the C. `--networks 5000` runs more of them."""

import numpy as np
import pytest

from crumbc.compiler import ops
from crumbc.compiler.graph import predict
from crumbc.compiler.importers.lists import without_counts
from crumbc.compiler.lower import FAMILIES
from crumbc.compiler.pipeline import compile_model, generate, prepare
from crumbc.compiler.quantize.sharing import weight_groups
from crumbc.compiler.quantizers import QuantizerSettings, quantizer_names
from crumbc.compiler.quantizers.registry import quantizer_of
from crumbc.targets import cores
from tests.stress.dice import Dice
from tests.stress.fidelity import unfaithful_layers
from tests.stress.onnx_networks import onnx_network
from tests.stress.sanitized import check_sanitized
from tests.support.differential import assert_same_as_oracle, awkward_inputs, run_files, strict_toolchain

pytestmark = pytest.mark.filterwarnings("ignore")

EMULATED = ("cortex-m4", "cortex-m0plus", "cortex-m4", "cortex-m3", "rv32imc", "rv32ec", "cortex-m33")
EMULATED_SHARE = 0.3


def random_file(seed, dice, folder):
    if seed % 5 < 3:
        return onnx_network(dice, folder)
    from tests.stress.keras_networks import keras_network, tflite_network

    return (keras_network if seed % 5 == 3 else tflite_network)(dice, folder)


def random_rule(dice):
    if dice.chance(0.5):
        return {"bits": dice.pick(2, 2, 2, 3, 3, 3, 4, 8, dice.randint(1, 8))}
    name = dice.choice(quantizer_names())
    bits = dice.choice([it for it in quantizer_of(QuantizerSettings(quantizer=name)).widths if it <= 8])
    rule = {"quantizer": name, "bits": bits, "rounding": dice.pick("compensated", "thresholds")}
    if name == "codebook":
        rule["codebook"] = dice.sample(range(-130, 130), dice.randint(2, 2**bits))
    return rule | {"normalisation": dice.pick("channel", "channel", "layer", "model")}


def random_spec(dice, graph):
    if dice.chance(0.3):
        return {"bits": dice.pick(2, 2.5, 3, 3.3, 4, 8)}
    return {"layers": {group[0].name: random_rule(dice) for group in weight_groups(graph)}}


def assert_matches_framework(graph, run, inputs):
    for (name, found), expected in zip(
        predict(without_counts(graph), inputs).items(), run(inputs), strict=True
    ):
        assert found.shape == expected.shape, name
        # A few values may sit on a step, such as a tie between two classes.
        is_close = np.isclose(found, expected, 1e-3, 1e-3 * np.abs(expected).max() + 1e-5)
        assert is_close.mean() >= 0.98, name


def test_network(network, tmp_path, monkeypatch):
    monkeypatch.setattr("crumbc.compiler.memory.arena._WORK", 30_000)  # a brief search for a smaller arena
    dice = Dice(network)
    path, run = random_file(network, dice, tmp_path)
    graph = prepare(path)
    data = dice.inputs(24, graph)
    if run:
        assert_matches_framework(graph, run, {name: values[:3] for name, values in data.items()})

    spec, has_data = random_spec(dice, graph), dice.chance(0.9)
    spec |= {} if has_data else {"input_range": (-3, 3)}
    quantized, _ = compile_model(path, spec, data if has_data else None)
    integer = quantized.integer
    typical = {name: integer.codec(name).encode(values) for name, values in data.items()}
    assert not unfaithful_layers(quantized, typical)

    inputs = {name: np.concatenate([typical[name][:2], x]) for name, x in awkward_inputs(integer).items()}
    builds = {family: generate(integer, family, family) for family in FAMILIES}
    tight = dice.pick("dual", "lut", dice.choice(list(FAMILIES)))
    budget = int(builds[tight].arena.size * dice.uniform(0.3, 0.95))
    builds["tight"] = generate(integer, tight, "tight", budget)
    check_sanitized(integer, list(builds.values()), inputs)

    if dice.chance(EMULATED_SHARE):
        core = dice.choice(EMULATED)
        code = builds["tight" if cores()[core].family == tight else cores()[core].family]
        toolchain = strict_toolchain(core, dice.pick("clang", "gcc"))
        outputs, _ = run_files(code.name, integer, code.files, code.arena.size, inputs, toolchain)
        assert_same_as_oracle(integer, inputs, outputs)


def test_the_generator_reaches_every_operator(tmp_path):
    every = {kind for kind in vars(ops).values() if isinstance(kind, type) and issubclass(kind, ops.Op)}
    found = {
        type(node.op) for seed in range(150) for node in prepare(onnx_network(Dice(seed), tmp_path)[0]).nodes
    }
    # No importer makes a ChannelMap, and only that of .tflite files decodes boxes.
    assert found == every - {ops.Op, ops.Choice, ops.Weighted, ops.ChannelMap, ops.DecodeBoxes}


@pytest.mark.parametrize("seed", [11, 50, 67, 112, 120, 182, 430, 547, 585, 637, 929, 955, 1612, 1764, 1988])
def test_networks_that_once_failed(seed, tmp_path, monkeypatch):
    test_network(seed, tmp_path, monkeypatch)
