"""Plans for `crumb_depthwise_point`, `_rolling` and `_plane`."""

from dataclasses import dataclass
from math import lcm

import numpy as np

from crumbc.compiler.lower.packing import packed_codes, pad_axis, round_up, short_channels
from crumbc.compiler.lower.program import Buffer, Call, Overlap, Symbol, Table, Value
from crumbc.compiler.lower.shared.channels import channels_from
from crumbc.compiler.lower.site import Plans, Site
from crumbc.compiler.lower.windows import window_lead
from crumbc.compiler.numerics.arrays import Array
from crumbc.compiler.numerics.window import as_image
from crumbc.compiler.ops import IntConv
from crumbc.runtime_c import constant

_UINT16_MAX = 65535
_BLOCK = constant("CRUMB_PLANE_BLOCK")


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


def _is_depthwise(op: IntConv) -> bool:
    return op.source.bits == 8 and 1 < op.groups == op.in_channels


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


def point_plans(site: Site, op: IntConv) -> Plans:
    taps = op.matrix.codes.shape[1]
    is_whole_input = op.window.kernel == as_image(site.inputs[0].shape)[:2] and not op.window.is_padded
    plain = _is_depthwise(op) and len(site.inputs) == 1 and op.out_channels == op.groups
    if not plain or not is_whole_input or taps > _UINT16_MAX:
        return
    fields: dict[str, Value] = {
        **_weights(op, op.matrix.codes),
        **site.places,
        "channel_count": op.groups,
        "taps": taps,
        "shift": op.matrix.shift,
        "out_bits": op.result.bits,
    }
    steps = {"channels": op.groups, "macs": op.groups * taps, "odd_macs": op.groups * (taps % 4)}
    steps["coded_macs"] = op.groups * taps * (not op.matrix.is_even)
    yield [site.call("crumb_depthwise_point", "crumb_depthwise_point_layer", fields, steps)]


def rolling_plans(site: Site, op: IntConv) -> Plans:
    if not _is_depthwise(op):
        return
    down, across = axes = _axes(site, op)
    plain = op.result.bits == 8 and len(site.inputs) == 1 and op.out_channels == op.groups
    if not plain or across.stride > 2 or any((axis.kernel, axis.dilation) != (3, 1) for axis in axes):
        return
    if any(max(axis.before, axis.after) > 1 or axis.inputs < 2 for axis in axes):
        return
    yield [_rolling(site, op, across, down, goes_down=False)]
    if down.stride == 1 and down.in_step == down.out_step:
        yield [_rolling(site, op, down, across, goes_down=True)]


def _rolling(site: Site, op: IntConv, line: _Axis, lines: _Axis, goes_down: bool) -> Call:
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
        **site.places,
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
    channels, edges = op.groups, lines.before + lines.after
    steps = {
        "channels": channels,
        "edge_lines": channels * edges,
        f"lines_{line.stride}": channels * lines.outputs,
    }
    steps[f"outputs_{line.stride}"] = channels * line.outputs * (lines.outputs - edges)
    steps[f"edge_outputs_{line.stride}"] = channels * line.outputs * edges
    steps |= {
        "padded": channels * (edges + 1) * (op.source.zero > 0),
        "wide_codes": channels * (op.matrix.bits > 3),
    }
    steps["preloads"] = channels * lines.outputs * (3 - line.stride - line.before)
    return site.call("crumb_depthwise_rolling", "crumb_depthwise_rolling_layer", fields, steps, overlaps)


def plane_plans(site: Site, op: IntConv) -> Plans:
    if _is_depthwise(op):
        down, across = _axes(site, op)
        yield [_plane(site, op, across, down, goes_down=False)]
        yield [_plane(site, op, down, across, goes_down=True)]


def _plane(site: Site, op: IntConv, line: _Axis, lines: _Axis, goes_down: bool) -> Call:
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
        **site.places,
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
    channels, sums = op.out_channels, op.out_channels * lines.outputs * round_up(line.outputs, _BLOCK)
    steps = {"channels": channels, "unpacked": channels * len(places), "filled": size, "sums": sums}
    steps |= {
        "copied": site.inputs[0].count,
        "copied_lines": op.groups * lines.inputs * min(line.stride, line.inputs),
    }
    steps |= {"lines": channels * lines.outputs, "macs": sums * len(places)}
    steps["bytes" if op.result.bits == 8 and len(site.inputs) == 1 else "outputs"] = site.output.count
    return site.call("crumb_depthwise_plane", "crumb_depthwise_plane_layer", fields, steps, overlaps)
