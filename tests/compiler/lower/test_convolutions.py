"""Every family's convolutions against the integer oracle. Each build holds many layers."""

import pytest

from crumbc.compiler.lower import FAMILIES
from crumbc.targets import cores
from tests.support.differential import check, check_program, rotations
from tests.support.random_convs import CODEBOOKS, KINDS, ConvNet, add_case, random_net

EMULATED = ("cortex-m0plus", "cortex-m3", "cortex-m4", "rv32imc")


def run(net, family, core="host", compiler="clang", **options):
    return check(net.graph(), family, core, compiler, inputs=net.inputs, **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_kind_width_and_codebook(family):
    net = ConvNet(seed=1)
    for kind in KINDS:
        for bits in range(1, 9):
            for codebook in CODEBOOKS:
                add_case(net, kind, unusual=0, bits=bits, codebook=codebook)
    run(net, family)


@pytest.mark.parametrize("goal", ["time", "ram", "flash"])
@pytest.mark.parametrize("family", FAMILIES)
def test_unusual_shifts_and_tensors(family, goal):
    run(random_net(seed=len(goal), cases=120, chains=12, unusual=0.25), family, goal=goal)


@pytest.mark.parametrize("family", FAMILIES)
def test_plans_that_the_selector_would_not_choose(family):
    net = random_net(seed=6, cases=90, chains=6, unusual=0.25)
    for program in rotations(net.graph(), family)[:5]:
        check_program(net.graph(), program, inputs=net.inputs, flags=("-O1",))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("core", EMULATED)
def test_cores(core, compiler):
    net = random_net(seed=4 + (compiler == "gcc"), cases=72, chains=4)
    run(net, cores()[core].family, core, compiler)
    check_program(
        net.graph(), rotations(net.graph(), cores()[core].family)[0], core, compiler, inputs=net.inputs
    )
