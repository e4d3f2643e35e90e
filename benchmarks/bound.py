"""Checks the "95%": how often a classifier's loss on a test set passes the bound that the search gave.

    python -m benchmarks.bound [MODEL ...]

Each pair of model and calibration set goes through the default search, with no labels. The loss is that of
the emitted C on the model's whole test set. With models named, the docs are left alone.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.common import DIGITS, MODELS, ROOT, SHARED, Model, publish
from crumbc.compiler.data import Dataset, load_data
from crumbc.compiler.graph import FloatGraph
from crumbc.compiler.ops import Reshape, Softmax
from crumbc.compiler.pipeline import prepare
from crumbc.compiler.spec import load_spec
from crumbc.sim.fit import Builder, Limits, search
from crumbc.sim.quality import Evaluator, simulate_graph
from crumbc.targets import load_target

CLASSIFIERS = {
    "digits": DIGITS,
    "mnist_lenet": MODELS["mnist_lenet"],
    "mnist8_cntk": Model(str(SHARED / "wild/mnist8_cntk.onnx"), "mnist"),
    "mnist_pytorch": Model(str(SHARED / "wild/mnist_pytorch.onnx"), "mnist", 1 / 255),
    "fashion": Model(str(ROOT / "examples/fashion/fashion.keras"), "fashion", 1 / 255),
    "har_cnn1d": MODELS["har_cnn1d"],
    "kws": MODELS["kws"],
    "ic": MODELS["ic"],
}


@dataclass(frozen=True)
class Setting:
    samples: int
    logits: float = 1
    """What the last layer is multiplied by."""
    skew: float = 1
    """How many times as common the commonest class is as the rarest."""
    absent: int = 0


SETTINGS = {
    "600 samples": Setting(600),
    "600, timid logits (x0.1)": Setting(600, 0.1),
    "600, bold logits (x10)": Setting(600, 10),
    "90 samples": Setting(90),
    "150, timid logits": Setting(150, 0.1),
    "300, classes skewed 30:1": Setting(300, skew=30),
    "150, skewed, bold logits": Setting(150, 10, skew=30),
    "300, two classes absent": Setting(300, absent=2),
}


def with_logits_times(graph: FloatGraph, factor: float) -> FloatGraph:
    """It changes no answer."""
    node = graph.writers[graph.origin(next(iter(graph.outputs.values())), Reshape, Softmax)]
    factor = np.float32(factor)
    return graph.with_ops(
        {node.name: replace(node.op, weights=node.op.weights * factor, bias=node.op.bias * factor)}
    )


def draw(pool: Dataset, setting: Setting, rng: np.random.Generator) -> Dataset:
    shares = np.geomspace(1, 1 / setting.skew, pool.labels.max() + 1)
    shares[: setting.absent] = 0
    odds = rng.permutation(shares)[pool.labels]
    return Dataset(
        pool.take(rng.choice(len(pool), setting.samples, replace=False, p=odds / odds.sum())).inputs
    )


def pairs_of(name: str):
    """For each setting: the bits, the bound and the loss, in points."""
    model, host = CLASSIFIERS[name], load_target("host")
    graph = prepare(model.path)
    pool, test = (load_data(path, graph, model.input_scale) for path in (model.calib, model.test))
    evaluator = Evaluator(graph, test)
    for number, (label, setting) in enumerate(SETTINGS.items()):
        seed = 1000 + 100 * list(CLASSIFIERS).index(name) + number
        calib, spec = draw(pool, setting, np.random.default_rng(seed)), load_spec({"seed": seed})
        builder = Builder(with_logits_times(graph, setting.logits), calib, known_task="classifier")
        fit = search(builder, spec, host, Limits())
        [bound] = (100 * loss.bound for loss in fit.promise.losses if loss.measure == "drop")
        answers = evaluator.classes(simulate_graph(fit.build.quantized.integer, test.inputs))
        loss = 100 * (
            np.mean(evaluator.classes(evaluator.reference) == test.labels) - np.mean(answers == test.labels)
        )
        bits = fit.build.quantized.bits_per_weight
        print(f"{name}, {label}: {bits:.2f} bits, bound {bound:.2f}, loss {loss:.2f}", flush=True)
        yield label, bits, bound, loss


def row(label, pairs):
    bits, bounds, losses = np.array([pair[1:] for pair in pairs]).T
    means = (f"{it:.2f}" for it in (bits.mean(), np.median(bounds), np.median(losses), losses.max()))
    return [label, len(pairs), *means, int(np.sum(losses > bounds))]


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= CLASSIFIERS.keys():
        raise SystemExit(f"{__doc__}\nThe models are {', '.join(CLASSIFIERS)}.")
    pairs = [pair for name in sys.argv[1:] or CLASSIFIERS for pair in pairs_of(name)]
    rows = [*(row(label, [it for it in pairs if it[0] == label]) for label in SETTINGS), row("all", pairs)]
    if not sys.argv[1:]:
        header = [
            "calibration",
            "pairs",
            "mean bits",
            "median bound",
            "median loss",
            "worst loss",
            "over the bound",
        ]
        publish("accuracy.md", "bound", header, rows)
    print(f"The loss passes the bound in {rows[-1][-1]} of {len(pairs)} pairs.")
    sys.exit(20 * rows[-1][-1] > len(pairs))
