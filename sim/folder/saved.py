"""What a compiled folder keeps so that it can be simulated without its model file."""

import json
from dataclasses import dataclass
from pathlib import Path

from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import FloatGraph, IntGraph
from crumbc.compiler.graph.storage import dump_graph, load_graph
from crumbc.compiler.spec import Spec, load_spec

FORMAT = 1
SUBFOLDER = "simulation"


@dataclass(frozen=True, eq=False)
class Saved:
    name: str
    spec: Spec
    source: FloatGraph
    integer: IntGraph
    class_names: tuple[str, ...]
    files: dict[str, str]
    """The C, by its path in the folder."""


def saved_files(saved: Saved) -> dict[str, str | bytes]:
    index = {
        "format": FORMAT,
        "name": saved.name,
        "class_names": saved.class_names,
        "files": sorted(saved.files),
    }
    files: dict[str, str | bytes] = {
        "index.json": json.dumps(index, indent=1) + "\n",
        "spec.toml": saved.spec.to_toml(),
    }
    files["float.json"], files["float.npz"] = dump_graph(saved.source)
    files["integer.json"], files["integer.npz"] = dump_graph(saved.integer)
    return {f"{SUBFOLDER}/{file}": content for file, content in files.items()}


def load_saved(folder: Path) -> Saved:
    """The C is read from the folder, as it is now."""
    here = folder / SUBFOLDER
    if not (here / "index.json").is_file():
        state = "is not a compiled folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {state}: give the folder that `crumbc compile -o` wrote")
    try:
        index = json.loads((here / "index.json").read_text("utf-8"))
        if index["format"] > FORMAT:
            raise InputError(
                f"{folder} was written by a newer release of crumbc: upgrade, or compile it again"
            )
        source, integer = (
            load_graph((here / f"{graph}.json").read_text("utf-8"), (here / f"{graph}.npz").read_bytes())
            for graph in ("float", "integer")
        )
        files = {path: (folder / path).read_text("utf-8") for path in index["files"]}
        spec = load_spec(here / "spec.toml")
        return Saved(index["name"], spec, source, integer, tuple(index["class_names"]), files)
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename}: {error.strerror}. Compile the model again."
        ) from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{here} is damaged ({error}). Delete it and compile the model again.") from None
