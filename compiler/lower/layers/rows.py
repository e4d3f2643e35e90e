"""Lowers the operators that work on one row at a time: softmax, layer normalisation and argmax."""

from crumbc.compiler.lower.site import Plans, Site
from crumbc.compiler.ops import IntArgMax, IntNormalize, IntSoftmax

Rowwise = IntSoftmax | IntNormalize | IntArgMax


def plans(site: Site, op: Rowwise) -> Plans:
    source, output = site.inputs[0], site.output
    fields = site.places | {"in_bits": source.encoding.bits, "out_bits": output.encoding.bits}
    length = op.length if isinstance(op, IntNormalize) else source.shape[-1]
    steps = {"rows": source.count // length, f"elements_{source.encoding.bits}": source.count}
    match op:
        case IntSoftmax():
            fields |= {"count": source.count, "length": length, "out_zero": op.result.zero}
            fields |= {"rate": op.rate, "horizon": op.horizon, "one": op.one}
            yield [site.call("crumb_softmax", "crumb_softmax_layer", fields, steps, (site.in_order(),))]
        case IntNormalize():
            zero = (op.source.zero - op.source.limits[0]) << 16 - op.source.bits
            fields |= {"count": source.count, "length": length, "out_zero": op.result.zero}
            fields |= {"epsilon": op.epsilon, "gain": op.gain, "in_zero": zero, "centred": op.centred}
            yield [site.call("crumb_normalize", "crumb_normalize_layer", fields, steps, (site.in_order(),))]
        case IntArgMax():
            fields |= {"rows": output.count, "length": length}
            yield [site.call("crumb_argmax", "crumb_argmax_layer", fields, steps, (site.in_order(),))]
