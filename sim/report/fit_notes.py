"""Says why the search chose a build, and how near it came to a budget that it missed."""

from collections import Counter

from crumbc.sim.fit import Budgets, Build, Fit
from crumbc.sim.fit.accuracy import FEWEST_SAMPLES
from crumbc.sim.report import phrases

_NAMED = 3


def fit_notes(fit: Fit, budgets: Budgets, mhz: float | None) -> list[str]:
    build, notes = fit.build, []
    over, spec = budgets.exceeded(build.cost), build.quantized.spec

    def need(it: Build, budget: str) -> str:
        if budget == "cycles":
            worst = it.cost.worst_cycles
            return "an unmeasured time" if worst is None else f"{phrases.time_of(worst, mhz)} at worst"
        used, memory = (it.cost.ram_bytes, "RAM") if budget == "ram" else (it.cost.least_flash_bytes, "flash")
        return f"{used:,} bytes of {memory}"

    def needs(it: Build) -> str:
        return " and ".join(need(it, budget) for budget in budgets.exceeded(it.cost))

    if fit.forgone and fit.forgone.quantized.spec.effort == "max":
        notes.append(f"It is not distilled, since it would then need {needs(fit.forgone)}.")
    elif fit.forgone and not over:
        is_finer = fit.forgone.quantized.spec.activation_error != spec.activation_error
        rival = f"{fit.forgone.bits:.2f} bits{' with finer activations' * is_finer}"
        notes.append(f"A budget set the precision: {rival} would need {needs(fit.forgone)}.")
    if fit.tried and spec.defaults.activation_bits != fit.tried[0].quantized.spec.defaults.activation_bits:
        notes.append("For the budgets' sake, its activations are held to 8 bits (`activation_bits = 8`).")
    if over and fit.tried:
        notes.append("No build that was tried meets every budget, and this one came nearest.")
        for budget in over:
            least = min(fit.tried, key=lambda it: budgets.shares(it.cost)[budget])
            if budget not in budgets.exceeded(least.cost):
                notes[-1] += (
                    f" One with {least.bits:.2f} bits takes {need(least, budget)}, but needs {needs(least)}."
                )
    if over and over != ["cycles"]:
        notes.append(_what_takes_the_room(build))
    if "cycles" in over and build.cost.by_layer:
        notes.append(f"The slowest layers, in typical cycles, are {_largest(Counter(build.cost.by_layer))}.")
    if fit.tried and spec.layers and not over and not (fit.promise and fit.promise.held_out):
        outcome = "are as wide as the budgets allow" if fit.forgone else "are kept wide"
        notes.append(
            f"With fewer than {FEWEST_SAMPLES} calibration samples the loss of accuracy cannot be "
            f"estimated, so the weights {outcome}. Give more samples, or choose with --bits."
        )
    return notes


def _largest(counts: Counter[str]) -> str:
    return ", ".join(f"{layer} ({count:,})" for layer, count in counts.most_common(_NAMED))


def _what_takes_the_room(build: Build) -> str:
    code, size, by_role, by_layer = build.code, build.cost, Counter[str](), Counter[str]()
    for layer, table in code.program.tables():
        by_role[table.role] += table.values.nbytes
        by_layer[layer] += table.values.nbytes
    code_bytes = "" if size.flash_bytes is None else f", and code {size.flash_bytes - by_role.total():,}"
    peak = max(range(len(code.program.calls)), key=code.arena.occupancy.__getitem__, default=None)
    fullest = "" if peak is None else f", fullest during {code.program.calls[peak].layer}"
    return (
        f"In this build, weights take {by_role['weights']:,} bytes of flash, their scales and biases "
        f"{by_role['parameters']:,}{code_bytes}; the largest layers are {_largest(by_layer)}. "
        f"Its arena takes {size.arena_bytes:,} bytes of RAM{fullest}."
    )
