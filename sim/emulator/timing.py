"""Cycle models: each instruction's price from its core's published timings, with no wait states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Instruction:
    name: str
    """Without its condition and width."""
    mnemonic: str
    operands: str
    size: int

    @property
    def destination(self) -> str:
        return self.operands.split(",")[0]


@dataclass(frozen=True)
class Timing:
    price: Callable[[Instruction, Instruction | None], int]
    """Of an instruction, given the one before it in its block."""
    refill: int
    """Extra cycles when control does not fall through."""

    def price_block(self, block: Sequence[Instruction]) -> int:
        return sum(map(self.price, block, [None, *block]))


_MULTIPLE = ("ldm", "stm", "push", "pop", "vldm", "vstm", "vpush", "vpop")
_SLOW_ON_M4 = {"ldrd": 3, "strd": 3, "sdiv": 7, "udiv": 7, "tbb": 2, "tbh": 2, "vldr": 2, "vstr": 2}
_MULTIPLIES_ON_M3 = {"mla": 2, "mls": 2, "smull": 4, "umull": 4, "smlal": 5, "umlal": 5}
_RISCV_LOADS = ("lw", "lwsp", "lh", "lhu", "lb", "lbu")


def _words_moved(instruction: Instruction) -> int:
    registers = instruction.operands[instruction.operands.index("{") :]
    return (registers.count(",") + 1) * (2 if registers.startswith("{d") else 1)


def _cortex_m0plus(instruction: Instruction, previous: Instruction | None) -> int:
    if instruction.name.startswith(_MULTIPLE):
        return 1 + _words_moved(instruction)
    return 2 if instruction.name.startswith(("ldr", "str")) or instruction.name == "bl" else 1


def _cortex_m4(instruction: Instruction, previous: Instruction | None) -> int:
    name, operands = instruction.name, instruction.operands
    if name.startswith(_MULTIPLE):
        return 1 + _words_moved(instruction)
    if name in _SLOW_ON_M4:
        return _SLOW_ON_M4[name]
    if name.startswith(("ldr", "str")):
        address = operands[operands.index("[") :].strip("[]!").replace("]", "").split(", ")
        if name.startswith("str") and all(part.startswith("#") for part in address[1:]):
            return 1
        if previous and previous.name.startswith("ldr") and previous.name != "ldrd":
            return 2 if previous.destination in address else 1  # independent neighbours share a cycle
        return 2
    if name == "it" and previous and previous.size == 2:
        return 0  # folded into the instruction before
    return 1


def _cortex_m3(instruction: Instruction, previous: Instruction | None) -> int:
    return _MULTIPLIES_ON_M3.get(instruction.name) or _cortex_m4(instruction, previous)


def _rv32(instruction: Instruction, previous: Instruction | None) -> int:
    name = instruction.mnemonic.removeprefix("c.")
    cycles = 5 if name.startswith("mulh") else 19 if name.startswith(("div", "rem")) else 1
    if name in ("j", "jal", "jr", "jalr", "ret"):
        cycles -= 1  # a jump costs 2 and a taken branch 3, and the refill adds 2 to both
    if previous and previous.mnemonic.removeprefix("c.") in _RISCV_LOADS:
        operands = instruction.operands.replace("(", ", ").replace(")", "").split(", ")
        two_address = instruction.mnemonic.startswith(("c.", "b", "sw", "sh", "sb"))
        reads_first = two_address and not name.startswith(("l", "mv"))
        cycles += previous.destination in operands[0 if reads_first else 1 :]
    return cycles


TIMINGS = {
    "cortex-m0plus": Timing(_cortex_m0plus, refill=1),
    "cortex-m3": Timing(_cortex_m3, refill=2),
    "cortex-m4": Timing(_cortex_m4, refill=2),
    "rv32": Timing(_rv32, refill=2),
}
