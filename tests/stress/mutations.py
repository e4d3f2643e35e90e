"""Ways to damage a file: its bytes, its words, or one value of the tree that it holds."""

import copy
import re
from contextlib import suppress

import numpy as np

NUMBERS = (0, 1, -1, 2, 3, -2, 7, 64, 255, 256, 1000, 65535, 65536, 2**31 - 1, -(2**31), 2**63 - 1)
FRACTIONS = (0.0, -1.0, 0.5, 1e-30, 1e30, 1e-320, 1e308, float("nan"), float("inf"))
WORDS = (
    "",
    " ",
    "x",
    "\0",
    "../x",
    "\n",
    "-1",
    "1/0",
    "1e999",
    "nan",
    "9" * 400,
    "\u0663",
    "\ud7ff",
    "[",
    '"',
)


def damaged_bytes(dice, data):
    data = bytearray(data)
    if dice.chance(0.2):
        return bytes(data[: dice.randrange(len(data))])
    for _ in range(dice.pick(1, 1, 2, 4, 16)):
        # The ends of a file hold most of its structure.
        near = min(int(dice.expovariate(1 / 300)), len(data) - 1)
        at, count = dice.pick(near, len(data) - 1 - near, dice.randrange(len(data))), dice.pick(1, 4, 30)
        match dice.weighted({"bit": 4, "byte": 4, "number": 4, "cut": 1, "repeat": 1}):
            case "bit":
                data[at] ^= 1 << dice.randrange(8)
            case "byte":
                data[at] = dice.randrange(256)
            case "number":
                data[at & ~3 : (at & ~3) + 4] = (dice.choice(NUMBERS) % 2**32).to_bytes(4, "little")
            case "cut":
                data[at + 1 : at + 1 + count] = b""
            case "repeat":
                data[at:at] = data[at : at + count]
    return bytes(data)


def damaged_text(dice, data):
    words = re.findall(r"[\w.]+|\W", data.decode())
    for _ in range(dice.pick(1, 1, 2, 5)):
        others = dice.choice(words), dice.choice(words), *map(dice.choice, (WORDS, NUMBERS, FRACTIONS))
        words[dice.randrange(len(words))] = str(dice.choice(others))
    return "".join(words).encode()


def _places(tree):
    """Every (container, key) of nested dicts, lists, short arrays and plain objects."""
    tree = getattr(tree, "__dict__", tree)
    is_listed = isinstance(tree, list) or (
        isinstance(tree, np.ndarray) and tree.ndim == 1 and len(tree) <= 16
    )
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)) if is_listed else ():
        yield tree, key
        yield from _places(tree[key])


def damage_tree(dice, tree):
    places = list(_places(tree))
    for container, key in dice.choices(places, k=dice.pick(1, 1, 2, 3)):
        with suppress(LookupError, ValueError, OverflowError, TypeError):  # the place cannot hold that
            old = container[key]
            alike = [
                it[name]
                for it, name in dice.sample(places, min(30, len(places)))
                if type(it[name]) is type(old)
            ]
            if dice.chance(0.1):
                del container[key]
            elif dice.chance(0.1):
                container[key] = dice.pick(None, [], {}, True, "x", 1, 0.5, [old], [old, old])
            elif alike and (dice.chance(0.4) or not np.isscalar(old)):
                container[key] = copy.deepcopy(dice.choice(alike))
            else:
                is_text, is_real = isinstance(old, str | bytes), isinstance(old, float | np.floating)
                new = dice.choice(WORDS if is_text else FRACTIONS if is_real else NUMBERS)
                container[key] = str(dice.choice(NUMBERS)) if is_text and old.isdigit() else new


def damaged_file(dice, data, parse=None, dump=None):
    """With `parse` and `dump`, most often a file that is well formed and says something else."""
    if parse and dice.chance(0.7):
        for _ in range(5):
            damage_tree(dice, tree := parse(data))
            with suppress(Exception):  # the format cannot say it
                return dump(tree)
    return (damaged_text if data.isascii() and dice.chance(0.6) else damaged_bytes)(dice, data)
