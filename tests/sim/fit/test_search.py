from dataclasses import replace

import pytest

from crumbc.compiler.errors import InputError
from crumbc.compiler.ops import Softmax
from crumbc.compiler.spec import load_spec
from crumbc.sim.fit import Limits, Search
from crumbc.sim.measure import measure
from crumbc.targets import load_target
from tests.support.float_graphs import RELU, Net

HOST, CORE = load_target("host"), load_target("cortex-m4")


@pytest.fixture(scope="module")
def search():
    net = Net((1, 64))
    net.conv(128, dense=True, clamp=RELU, name="wide")
    net.conv(10, dense=True, name="head")
    net.add(Softmax())
    head = net.nodes[1].op
    return Search(
        net.graph().with_ops({"head": replace(head, weights=head.weights * 3)}), load_spec(), net.data(1500)
    )


def bound(fit, measure="drop"):
    [loss] = (it for it in fit.promise.losses if it.measure == measure)
    return loss.bound


def test_a_looser_limit_gives_a_smaller_model(search):
    tight, loose = (search.best(HOST, Limits(max_drop=points)) for points in (1, 10))
    assert loose.quantized.bits_per_weight < tight.quantized.bits_per_weight
    assert bound(tight) < 0.02 < bound(loose) <= 0.1


def test_a_budget_sets_the_width_and_outranks_the_default_limit(search):
    free = search.best(CORE, Limits())
    flash = measure(free.code, CORE.core).flash_bytes - 1500
    fitted = search.best(CORE, Limits(flash=flash))
    assert measure(fitted.code, CORE.core).flash_bytes <= flash
    assert free.with_defaults and not fitted.with_defaults
    squeezed = search.best(CORE, Limits(flash=1000))
    assert squeezed.quantized.bits_per_weight == 2
    assert "In the smallest build, weights take" in " ".join(squeezed.notes)


def test_few_samples_keep_the_weights_wide(search):
    few = replace(search, data=search.data.take(slice(30)))
    fit = few.best(HOST, Limits())
    assert fit.quantized.bits_per_weight == 8
    assert "kept wide" in fit.notes[0]
    with pytest.raises(InputError, match="90 or more"):
        few.best(HOST, Limits(max_drop=1))


def test_other_models_are_held_to_their_output_error():
    net = Net((1, 32))
    net.conv(4, dense=True)
    search = Search(net.graph(), load_spec(), net.data(300))
    fit = search.best(HOST, Limits(max_error=0.15))
    assert bound(fit, "error") <= 0.15
    assert fit.quantized.bits_per_weight < 8
    with pytest.raises(InputError, match="Use --max-error"):
        search.best(HOST, Limits(max_drop=1))
