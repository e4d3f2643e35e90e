"""Lowers the operators that work on one row at a time: softmax, layer normalisation and argmax."""

from crumbc.compiler.lower.program import Call, Value
from crumbc.compiler.lower.site import Site
from crumbc.compiler.ops import IntArgMax, IntNormalize, IntSoftmax


def lower(site: Site) -> list[Call] | None:
    source, output = site.inputs[0], site.output
    fields: dict[str, Value] = {"in": source.buffer.at(), "out": output.buffer.at()}
    fields |= {"in_bits": source.encoding.bits, "out_bits": output.encoding.bits}
    match op := site.node.op:
        case IntSoftmax():
            fields |= {"count": source.count, "length": source.shape[-1], "out_zero": op.result.zero}
            fields |= {"rate": op.rate, "horizon": op.horizon, "one": op.one}
            return [site.call("crumb_softmax", "crumb_softmax_layer", fields, (site.in_order(),))]
        case IntNormalize():
            zero = (op.source.zero - op.source.limits[0]) << 16 - op.source.bits
            fields |= {"count": source.count, "length": op.length, "out_zero": op.result.zero}
            fields |= {"epsilon": op.epsilon, "gain": op.gain, "in_zero": zero, "centred": op.centred}
            return [site.call("crumb_normalize", "crumb_normalize_layer", fields, (site.in_order(),))]
        case IntArgMax():
            fields |= {"rows": output.count, "length": source.shape[-1]}
            return [site.call("crumb_argmax", "crumb_argmax_layer", fields, (site.in_order(),))]
    return None
