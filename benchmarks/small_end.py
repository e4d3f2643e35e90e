"""Whole models on the smallest boards."""

import argparse

from benchmarks.common import DIGITS, MODELS, publish
from crumbc import sim

BUILDS = [
    ("kws", MODELS["kws"], "stm32f103c8", 3),
    ("digits", DIGITS, "ch32v003", 3),
    ("digits", DIGITS, "atmega328p", 3),
]
HEADER = ["model", "board", "bits", "accuracy, %", "float, %", "flash, bytes", "RAM, bytes", "work"]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = []
    for name, model, board, bits in BUILDS:
        data = {"calib": model.calib, "test": model.test, "input_scale": model.input_scale}
        report = sim.compile(model.path, target=board, bits=bits, **data)
        if not report.fits:
            raise SystemExit(f"{name} does not fit {board}")
        count, unit = (report.cycles, "cycles") if report.cycles else (report.instructions, "instructions")
        accuracies = (f"{100 * share:.2f}" for share in (report.accuracy, report.float_accuracy))
        sizes = (f"{size:,}" for size in (report.flash_bytes, report.ram_bytes))
        rows.append([name, board, bits, *accuracies, *sizes, f"{count / 1e6:.2f} M {unit}"])
    publish("kernels.md", "small-end", HEADER, rows)


if __name__ == "__main__":
    main()
