"""Lowers depthwise convolutions to `crumb_depthwise_point`, `_rolling` or `_plane`."""

from dataclasses import dataclass
from math import lcm

import numpy as np

from crumbc.compiler.lower.packing import packed_codes, pad_axis, round_up, short_channels
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Symbol, Table, Value
from crumbc.compiler.lower.shared.channels import channels_from
from crumbc.compiler.lower.site import Site, window_lead
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import as_image
from crumbc.compiler.ops import IntConv

_UINT16_MAX = 65535
_BLOCK = 4  # outputs that the plane kernel sums together
_LONG_LINE = 12  # outputs; on longer lines the start of each costs too little to give up working in place


@dataclass(frozen=True)
class _Axis:
    """Down or across the image."""

    inputs: int
    outputs: int
    in_step: int  # in elements
    out_step: int
    kernel: int
    stride: int
    dilation: int
    before: int  # padding

    @property
    def reach(self) -> int:
        """The places, padding included, from the first window's start to the last one's end."""
        return (self.outputs - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    @property
    def after(self) -> int:
        """The padding at the end that windows do read."""
        return max(self.reach - self.before - self.inputs, 0)


def lower(site: Site) -> list[Call] | None:
    op = site.node.op
    if not isinstance(op, IntConv) or op.source.bits != 8 or op.groups == 1 or op.groups != op.in_channels:
        return None
    return [_point(site, op) or _rolling(site, op) or _plane(site, op)]


def _axes(site: Site, op: IntConv) -> tuple[_Axis, _Axis]:
    *inputs, depth = as_image(site.inputs[0].shape)
    *outputs, channels = as_image(site.output.shape)
    window, steps = op.window, ((inputs[1] * depth, depth), (outputs[1] * channels, channels))
    before = [sides[0] for sides in window.padding]
    parts = zip(inputs, outputs, *steps, window.kernel, window.stride, window.dilation, before, strict=True)
    down, across = (_Axis(*values) for values in parts)
    return down, across


def _weights(op: IntConv, codes: Array) -> dict[str, Value]:
    """Consecutive levels need no codebook."""
    matrix, consecutive = op.matrix, (np.diff(op.matrix.codebook.astype(np.int64)) == 1).all()
    counted = channels_from(matrix, int(matrix.codebook[0])) if consecutive else None
    book = None if counted else pad_axis(matrix.codebook, 0, 2**matrix.bits)
    # The plane kernel widens four codes at a time, and so reads past the last.
    stream = packed_codes(np.append(codes, np.zeros(3, np.uint8)), matrix.bits, book)
    return {"codes": stream, "channels": counted or short_channels(matrix.scale, matrix.offset, matrix.bias)}


def _point(site: Site, op: IntConv) -> Call | None:
    taps = op.matrix.codes.shape[1]
    is_whole_input = op.window.kernel == as_image(site.inputs[0].shape)[:2] and not op.window.is_padded
    if not is_whole_input or len(site.inputs) > 1 or op.out_channels != op.groups or taps > _UINT16_MAX:
        return None
    fields: dict[str, Value] = {
        **_weights(op, op.matrix.codes),
        "in": site.inputs[0].buffer.at(),
        "out": site.output.buffer.at(),
        "channel_count": op.groups,
        "taps": taps,
        "shift": op.matrix.shift,
        "out_bits": op.result.bits,
    }
    return site.call("crumb_depthwise_point", "crumb_depthwise_point_layer", fields)


def _rolling(site: Site, op: IntConv) -> Call | None:
    down, across = axes = _axes(site, op)
    plain = op.result.bits == 8 and len(site.inputs) == 1 and op.out_channels == op.groups
    if not plain or across.stride > 2 or any((axis.kernel, axis.dilation) != (3, 1) for axis in axes):
        return None
    if any(max(axis.before, axis.after) > 1 or axis.inputs < 2 for axis in axes):
        return None
    can_go_down = down.stride == 1 and down.in_step == down.out_step and not site.frugal
    goes_down = can_go_down and across.outputs < min(down.outputs, _LONG_LINE)
    line, lines = (down, across) if goes_down else (across, down)

    codes = op.matrix.codes.reshape(-1, 3, 3)
    full, in_pitch = line.outputs - line.after, lines.stride * lines.in_step
    fields: dict[str, Value] = {
        **_weights(op, codes.transpose(0, 2, 1) if goes_down else codes),
        "run_lines": Symbol(f"crumb_rolling_stride{line.stride}"),
        "line": {
            "along": line.in_step,
            "across": lines.in_step,
            "span": full * line.out_step,
            "in_skip": in_pitch - (line.reach - line.before - line.after) * line.in_step,
            "out_skip": lines.out_step - full * line.out_step,
            "preload": 3 - line.stride - line.before,
            "padded_end": line.after,
            "odd": full % 2,
            "shift": op.matrix.shift,
        },
        "in": site.inputs[0].buffer.at(),
        "out": site.output.buffer.at(),
        "in_pitch": in_pitch,
        "out_pitch": lines.out_step,
        "channel_count": op.groups,
        "inner_lines": lines.outputs - lines.before - lines.after,
        "padded_first_line": lines.before,
        "padded_last_line": lines.after,
        "in_zero": op.source.zero,
    }
    # A channel at a time, an output may only overwrite an input of its own channel.
    lead = round_up(window_lead(site, op.window), lcm(op.groups, 4))
    overlaps = () if goes_down else (Overlap(site.output.buffer, site.inputs[0].buffer, lead, exact=True),)
    return site.call("crumb_depthwise_rolling", "crumb_depthwise_rolling_layer", fields, overlaps)


def _plane_cost(line: _Axis, lines: _Axis) -> int:
    """Products, and a few for the start of each line."""
    products = round_up(line.outputs, _BLOCK) * line.kernel * lines.kernel
    return (products + 8) * lines.outputs + 4 * lines.inputs * min(line.stride, line.inputs)


def _plane(site: Site, op: IntConv) -> Call:
    down, across = _axes(site, op)
    line, lines = min((across, down), (down, across), key=lambda axes: _plane_cost(*axes))
    goes_down = line is down
    phase_length = -(-max(line.reach, line.before + line.inputs) // line.stride)
    pitch = phase_length * line.stride
    size = round_up(pitch * max(lines.reach, lines.before + lines.inputs) + _BLOCK - 1, 4)

    ky, kx = np.indices(op.window.kernel).reshape(2, -1)
    along, other = (ky, kx) if goes_down else (kx, ky)
    column, phase = np.divmod(along * line.dilation, line.stride)
    places = other * lines.dilation * pitch + phase * phase_length + column
    residual = site.inputs[-1]
    fields: dict[str, Value] = {
        **_weights(op, op.matrix.codes),
        "places": Table(places.astype(np.uint32)),
        "in_lines": {
            "along": line.in_step,
            "across": lines.in_step,
            "length": line.inputs,
            "count": lines.inputs,
        },
        "out_lines": {
            "along": line.out_step,
            "across": lines.out_step,
            "length": line.outputs,
            "count": lines.outputs,
        },
        "plane_size": size,
        "plane_pitch": pitch,
        "first_line": lines.before * pitch,
        "window_pitch": lines.stride * pitch,
        "phase_length": phase_length,
        "residual_scale": op.residual_scale,
        "in": site.inputs[0].buffer.at(),
        "out": site.output.buffer.at(),
        "residual": residual.buffer.at(),
        "plane": Buffer(size).at(),
        "taps": Buffer(8 * round_up(len(places), 4)).at(),
        "sums": Buffer(4 * round_up(line.outputs, _BLOCK)).at(),
        "stride": line.stride,
        "padding": line.before,
        "in_channels": op.groups,
        "multiplier": op.out_channels // op.groups,
        "tap_count": len(places),
        "in_zero": op.source.zero,
        "shift": op.matrix.shift,
        "out_bits": op.result.bits,
        "residual_bits": residual.encoding.bits if len(site.inputs) > 1 else 0,
    }
    in_place = op.out_channels == op.groups and op.result.bits == 8 and len(site.inputs) == 1
    overlaps = (Overlap(site.output.buffer, site.inputs[0].buffer, exact=True),) if in_place else ()
    return site.call("crumb_depthwise_plane", "crumb_depthwise_plane_layer", fields, overlaps)
