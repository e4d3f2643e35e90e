"""Every family's convolutions against the integer oracle. Each build holds many layers."""

import pytest

from crumbc.compiler.lower import FAMILIES
from crumbc.targets import cores
from tests.support.differential import check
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


@pytest.mark.parametrize("frugal", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_unusual_shifts_and_tensors(family, frugal):
    run(random_net(seed=2 + frugal, cases=120, chains=12, unusual=0.25), family, frugal=frugal)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("core", EMULATED)
def test_cores(core, compiler):
    run(random_net(seed=4 + (compiler == "gcc"), cases=72, chains=4), cores()[core].family, core, compiler)
