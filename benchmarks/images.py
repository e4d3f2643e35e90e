"""Low-bit images: the published findings beside ours, and two compiled models, for docs/images.md."""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import MODELS, SHARED, publish
from crumbc import sim
from crumbc.sim.studies import study_inputs

BITS = (1, 2, 3)
PUBLISHED_RESNET = {
    "linear": (75.5, 85.5, 89.6),
    "lloyd-max": (71.3, 83.4, 87.9),
    "floyd-steinberg": (85.9, 88.2, 90.2),
}
# Model, the bits of its input, and effort. The weights have 3 bits.
BUILDS = [
    ("ic", None, "normal"),
    ("ic", 4, "normal"),
    ("ic", 4, "max"),
    ("vww", None, "normal"),
    ("vww", 4, "normal"),
]


def _percentages(row: dict[str, float], bits: tuple[int, ...] = BITS) -> str:
    return " / ".join(f"{100 * row[str(width)]:.1f}" for width in bits)


def network() -> None:
    model = MODELS["ic"]
    tables = study_inputs(model.path, model.test, calib=model.calib, bits=BITS, adapted=True).tables
    rows = [
        [
            plain["method"],
            " / ".join(map(str, PUBLISHED_RESNET[plain["method"]])),
            *map(_percentages, (plain, adapted)),
        ]
        for plain, adapted in zip(tables["model"].rows, tables["matrices"].rows, strict=True)
    ]
    header = ["1 / 2 / 3 bits", "published: ResNet-20, retrained", "ResNet-8 as it is", "ResNet-8, adapted"]
    publish("images.md", "network", header, rows)


def classical() -> None:
    faces = SHARED / "data" / "faces"
    study = study_inputs(None, faces / "test.npz", calib=faces / "calib.npz", bits=BITS)
    cells: dict[str, list[str]] = {}
    for row in study.tables["matrices"].rows:
        cells.setdefault(row["classifier"], [_percentages(row, (8,))]).append(_percentages(row))
    header = ["classifier", "8 bits", *(f"{method}, 1 / 2 / 3" for method in PUBLISHED_RESNET)]
    publish("images.md", "classical", header, [[name, *scores] for name, scores in cells.items()])


def builds() -> None:
    rows = []
    for name, bits, effort in BUILDS:
        model, spec = MODELS[name], {"input": {"bits": bits}} if bits else None
        data = {"calib": model.calib, "test": model.test, "input_scale": model.input_scale}
        with TemporaryDirectory() as folder:
            report = sim.compile(
                model.path, folder, target="cortex-m4", bits=3, spec=spec, effort=effort, **data
            )
            size = int(re.findall(r"MODEL_INPUT_SIZE (\d+)", Path(folder, "model.h").read_text("utf-8"))[0])
        costs = f"{size:,}", f"{report.ram_bytes:,}", f"{report.cycles / 1e6:.2f}"
        rows.append(
            [name, bits or 8, effort, f"{report.accuracy:.1%}", f"{report.float_accuracy:.1%}", *costs]
        )
    header = [
        "model",
        "input bits",
        "effort",
        "accuracy",
        "float",
        "input bytes",
        "RAM",
        "M cycles, modelled",
    ]
    publish("images.md", "builds", header, rows)


PARTS = {"network": network, "classical": classical, "builds": builds}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
