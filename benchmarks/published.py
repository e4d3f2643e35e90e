"""The published studies' accuracies beside ours, for docs/quantizers.md."""

from functools import cache

from benchmarks.common import MODELS, publish
from crumbc import sim
from crumbc.compiler.spec import load_spec
from crumbc.sim.studies import study_formats
from crumbc.sim.studies.subject import Subject

# Model, quantizer, bits, normalisation, support, and the published accuracy.
CASES = [
    ("mnist_mlp", "uniform", 2, "model", "max", 96.97),
    ("mnist_mlp", "uniform", 2, "model", "accuracy", 97.63),
    ("mnist_mlp", "uniform", 2, "layer", "max", 97.26),
    ("mnist_mlp", "sptq", 2, "model", "accuracy", 97.61),
    ("mnist_mlp", "msptq", 2, "model", "accuracy", 97.91),
    ("mnist_mlp", "uniform", 3, "model", "accuracy", 97.97),
    ("fashion_mlp", "uniform", 2, "model", "accuracy", None),
    ("fashion_mlp", "uniform", 3, "model", "accuracy", 88.78),
    ("fashion_cnn", "uniform", 3, "model", "accuracy", 89.54),
]
PUBLISHED_FLOAT = {"mnist_mlp": 98.10, "fashion_mlp": 88.96, "fashion_cnn": 91.53}
PUBLISHED_FEWEST_BITS = {"posit": 5, "fixed-point": 7}


@cache
def compiled(name: str, quantizer: str, bits: int) -> str:
    model = MODELS[name]
    data = {"calib": model.calib, "test": model.test, "input_scale": model.input_scale}
    return f"{100 * sim.compile(model.path, quantizer=quantizer, bits=bits, **data).accuracy:.2f}"


def thesis_rows(name: str) -> list[list[object]]:
    model = MODELS[name]
    subject = Subject.load(model.path, load_spec({"input_scale": model.input_scale}), model.test, model.calib)
    rows: list[list[object]] = [
        [name, "float", f"{PUBLISHED_FLOAT[name]:.2f}", f"{100 * subject.float_score:.2f}", "", ""]
    ]
    for _, quantizer, bits, scope, support, published in (case for case in CASES if case[0] == name):
        settings = load_spec({"quantizer": quantizer, "normalisation": scope, "support": support}).defaults
        rows.append(
            [
                name,
                f"{quantizer}, {bits} bits, by {scope}, support {support}",
                f"{published:.2f}" if published else "",
                f"{100 * subject.score(subject.code(settings, bits)):.2f}",
                compiled(name, quantizer, bits),
                compiled(name, "auto", bits),
            ]
        )
    return rows


def format_rows() -> list[list[object]]:
    model = MODELS["mnist_lenet"]
    fewest = study_formats(model.path, model.test, {"input_scale": model.input_scale}).facts["fewest_bits"]
    return [
        [
            "mnist_lenet",
            f"{name}: fewest bits for under 1% loss",
            f"{bits} bits",
            f"{fewest[name]} bits",
            "",
            "",
        ]
        for name, bits in PUBLISHED_FEWEST_BITS.items()
    ]


def main() -> None:
    header = [
        "model",
        "method",
        "published",
        "ours, same method",
        "compiled, same quantizer",
        "compiled, auto",
    ]
    rows = [row for name in PUBLISHED_FLOAT for row in thesis_rows(name)]
    publish("quantizers.md", "published", header, rows + format_rows())


if __name__ == "__main__":
    main()
