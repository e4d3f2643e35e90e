"""Two-bit quantizers whose levels are in the ratio 1 to 4."""

from crumbc.compiler.quantizers.design import Design, Request
from crumbc.compiler.quantizers.registry import register_quantizer


@register_quantizer("sptq", bits=[2])
def simplest_power_of_two(request: Request) -> Design:
    step = request.support / 3
    return Design.mirrored([step / 2, 2 * step], [step], step=step)


@register_quantizer("msptq", bits=[2])
def modified_power_of_two(request: Request) -> Design:
    """The same levels, with the threshold halfway between them."""
    step = request.support / 3
    return Design.mirrored([step / 2, 2 * step], [1.25 * step], step=step)
