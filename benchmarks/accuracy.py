"""The accuracy tables of docs/accuracy.md, from the emitted C.

    python -m benchmarks.accuracy normal     every width with the default effort
    python -m benchmarks.accuracy default    the search, with no bits given
    python -m benchmarks.accuracy max        --effort max, three seeds; over an hour of CPU time

Runs at --effort max are kept in build/accuracy/, so the command carries on where it was stopped. After
`max`, a model, a width or a seed (`kws 2.5 seed0`) runs only those. The table lists the runs that are there.
"""

import json
import os
import sys
from itertools import product
from statistics import mean

import numpy as np

from benchmarks.common import MLPERF, MODELS, ROOT, publish
from crumbc import sim

WIDTHS, SEEDS = (2, 2.5, 3), (0, 1, 2)
DISTILLED = [*product(("kws", "ic", "vww"), WIDTHS), ("ad", 3)]
KEPT = ROOT / "build" / "accuracy"


def run(name, **options):
    """Calibrates on the inputs alone, with no labels."""
    model, start = MODELS[name], sum(os.times()[:4])
    calib = {key: values for key, values in np.load(model.calib).items() if key in ("x", "clip")}
    report = sim.compile(model.path, calib=calib, test=model.test, input_scale=model.input_scale, **options)
    ours, reference = (
        (report.auc, report.float_auc) if report.auc else (report.accuracy, report.float_accuracy)
    )
    seconds = sum(os.times()[:4]) - start
    return {"ours": 100 * ours, "float": 100 * reference, "bits": report.bits_per_weight, "seconds": seconds}


def normal():
    rows = []
    for name in MLPERF:
        runs = [run(name, bits=bits) for bits in WIDTHS]
        rows.append([name, f"{runs[0]['float']:.1f}", *(f"{it['ours']:.1f}" for it in runs)])
    publish("accuracy.md", "normal", ["model", "float", *(f"{bits} bits" for bits in WIDTHS)], rows)


def default():
    rows = []
    for name in MODELS.keys() - {"sww"}:  # its test set is too small to judge by
        it = run(name)
        rows.append(
            [name, f"{it['bits']:.2f}", f"{it['float']:.1f}", f"{it['ours']:.1f}", f"{it['seconds']:.0f}"]
        )
    publish(
        "accuracy.md",
        "default",
        ["model", "bits chosen", "float", "compiled", "processor seconds"],
        sorted(rows),
    )


def most_effort(*only):
    KEPT.mkdir(parents=True, exist_ok=True)
    paths = {
        (seed, name, bits): KEPT / f"{name}-{bits}-{seed}.json" for seed in SEEDS for name, bits in DISTILLED
    }
    for (seed, name, bits), path in paths.items():
        if not path.exists() and set(only) <= {name, str(bits), f"seed{seed}"}:
            path.write_text(json.dumps(run(name, bits=bits, effort="max", seed=seed)))
            print(path.stem, path.read_text(), flush=True)
    runs = {key: json.loads(path.read_text()) for key, path in paths.items() if path.exists()}
    if not all((SEEDS[0], name, bits) in runs for name, bits in DISTILLED):
        return

    def cell(name, bits):
        scores = [runs[seed, name, bits]["ours"] for seed in SEEDS if (seed, name, bits) in runs]
        return f"{mean(scores):.2f} ({', '.join(f'{score:.1f}' for score in scores)})" if scores else ""

    rows = [
        [name, f"{runs[0, name, 3]['float']:.1f}", *(cell(name, bits) for bits in WIDTHS)] for name in MLPERF
    ]
    publish("accuracy.md", "max", ["model", "float", *(f"{bits} bits" for bits in WIDTHS)], rows)


if __name__ == "__main__":
    tables = {"normal": normal, "default": default, "max": most_effort}
    if len(sys.argv) < 2 or sys.argv[1] not in tables:
        raise SystemExit(__doc__)
    tables[sys.argv[1]](*sys.argv[2:])
