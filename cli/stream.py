"""`crumbc stream`: the encoder of a sensor stream, and its decoder."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from crumbc.cli import options as opt
from crumbc.cli.output import say, show_lines

app = typer.Typer(
    no_args_is_help=True, help="Shrink a sensor stream on the device, and restore it on a server."
)

Spec = Annotated[Path, typer.Argument(metavar="SPEC", help="The stream's TOML spec.")]
_MOST_LINES_LISTED = 10


def _finish(facts: dict[str, Any], lines: dict[str, str], as_json: bool) -> None:
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        show_lines({label: text for label, text in lines.items() if text})


@app.command()
def build(
    spec: Spec,
    out: Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="The folder to write.")],
    name: Annotated[str, typer.Option(help="The prefix of the C files and functions.")] = "stream",
    calib: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Samples that fill in the range and fit kmeans.")
    ] = None,
    target: Annotated[str, typer.Option(help="The board or core to measure on.")] = "cortex-m0plus",
    cc: opt.Compiler = None,
    as_json: opt.Json = False,
) -> None:
    """Write the C encoder, and the spec that the server decodes with."""
    from crumbc.sim.stream import build_stream

    built = build_stream(spec, out, name, calib, target, cc)
    mean = f"{built.mean_bytes:.1f} bytes on the samples, and " if built.mean_bytes else ""
    lines = {"stream": built.spec.describe(), "packet": f"{mean}at most {built.most_bytes} bytes"}
    if calib is not None:
        scales = built.spec.scale if isinstance(built.spec.scale, tuple) else [built.spec.scale]
        lines["a count"] = ", ".join(f"{scale:g}" for scale in scales)
        lines["left out"] = built.left_out.describe()
    if cost := built.cost:
        lines["flash"] = f"{cost.flash_bytes:,} bytes on {target}"
        if cost.ram_bytes:
            lines["RAM"] = f"{cost.ram_bytes:,} bytes, stack included"
        if cost.cycles_per_value:
            lines["cycles"] = (
                f"{cost.cycles_per_value:.0f} a value (modelled{', on noise' * (calib is None)})"
            )
    facts: dict[str, Any] = {
        "files": sorted(built.files),
        "most_bytes": built.most_bytes,
        "mean_bytes": built.mean_bytes,
    }
    facts |= {"scale": built.spec.scale, "left_out": asdict(built.left_out)}
    _finish(facts | (asdict(cost) if cost else {}), lines | {"folder": str(out)}, as_json)


@app.command()
def encode(
    spec: Spec,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Samples or windows: .npz, .npy or .csv.")],
    out: Annotated[Path, typer.Option("-o", "--out", metavar="FILE", help="A new file for the packets.")],
    as_json: opt.Json = False,
) -> None:
    """Run the C encoder on recorded samples. Each packet becomes a line of hexadecimal."""
    from crumbc.sim.stream.files import encode_file

    sent = encode_file(spec, data, out)
    facts = {"packets": len(sent.packets), "mean_bytes": sent.mean_bytes, "clipped": sent.clipped}
    lines = {
        "packets": f"{len(sent.packets):,}, of {sent.mean_bytes:.1f} bytes on average",
        "clipped": f"{sent.clipped:,} values outside the range",
        "left out": sent.left_out.describe(),
    }
    _finish(facts | {"left_out": asdict(sent.left_out)}, lines, as_json)


@app.command()
def decode(
    spec: Spec,
    packets: Annotated[Path, typer.Argument(metavar="PACKETS", help="One packet a line, in hexadecimal.")],
    out: Annotated[Path, typer.Option("-o", "--out", metavar="FILE", help="A new .npz or .csv file.")],
    as_json: opt.Json = False,
) -> None:
    """Restore the samples in the order sent. Damaged packets are listed, and the exit status is then 1."""
    from crumbc.sim.stream.files import decode_file

    decoded = decode_file(spec, packets, out)
    damaged = decoded.damaged
    counts = {
        "missing": decoded.missing,
        "repeated": decoded.repeated,
        "reordered": decoded.reordered,
        "restarts": decoded.restarts[-1],
    }
    lines = {"restored": f"{len(decoded.windows):,} windows"} | {key: f"{n:,}" for key, n in counts.items()}
    if counts["restarts"]:
        lines["restarts"] += "; what was lost just before one cannot be counted"
    _finish({"windows": len(decoded.windows), **counts, "damaged_lines": damaged}, lines, as_json)
    if damaged:
        if not as_json:
            listed = ", ".join(map(str, damaged[:_MOST_LINES_LISTED])) + ", ..." * (
                len(damaged) > _MOST_LINES_LISTED
            )
            say(f"Damaged packets were left out: {len(damaged):,} in all, at line {listed}.")
        raise typer.Exit(1)
