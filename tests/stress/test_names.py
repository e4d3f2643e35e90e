"""Names from users' files stay text in the C, the report and the tables."""

import csv
import json
import re

import onnx
import pytest
from onnx import helper, numpy_helper

from crumbc import sim
from crumbc.compiler.emit import check_name
from crumbc.compiler.errors import InputError
from crumbc.compiler.lower import FAMILIES
from crumbc.compiler.pipeline import generate
from crumbc.sim.native import HostModel
from tests.support.differential import WARNINGS
from tests.support.example import execute, quantized_example
from tests.support.model_files import noise
from tests.support.needs import tool
from tests.support.pages import Page

NAMES = [
    "\"quoted\" 'twice'",
    "*/ #error /* x",
    "<script>alert(1)</script>",
    "=SUM(A1)|x",
    "while",
    "größe 猫",
    "trigraph ??/",
    "{{ 7*7 }} %s [b]$x$ \\",
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Each name is that of an input, a layer and an output. The file's own is as bad."""
    graph = helper.make_graph(
        [helper.make_node("MatMul", [name, f"w{n}"], [f"{name}'"], name) for n, name in enumerate(NAMES)],
        "names",
        [helper.make_tensor_value_info(name, 1, (1, 4)) for name in NAMES],
        [onnx.ValueInfoProto(name=f"{name}'") for name in NAMES],
        [numpy_helper.from_array(noise(4, len(NAMES), seed=n), f"w{n}") for n in range(len(NAMES))],
    )
    path = tmp_path_factory.mktemp("model") / '=<img src=x> "é" *.onnx'
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


DATA = {name: noise(20, 4) for name in NAMES}


def assert_only_text(path, *texts):
    page = Page(path)
    assert all(text in page.text for text in texts)
    assert not page.tags & {"script", "img"} and "src" not in page.attributes


def test_in_a_compiled_folder(model, tmp_path):
    out = tmp_path / "out"
    sim.compile(model, out, name="int", bits=3, calib=DATA, classes=NAMES, target="cortex-m4")
    assert_only_text(out / "report.html", model.name, "<script>alert(1)", "größe 猫", "{{ 7*7 }}")
    assert json.loads((out / "report.json").read_text())["class_names"] == NAMES
    assert list(sim.run(out, DATA)) == [f"{name}'" for name in NAMES]

    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "int.h"\n'
        "int main(void) { for (int i = 0; i < INT_CLASSES; i++) puts(int_class_names[i]); return 0; }\n"
    )
    sources = [tmp_path / "main.c", *out.glob("*.c")]
    execute(tool("gcc"), "-std=c99", *WARNINGS, "-I", out, *sources, "-o", tmp_path / "main")
    assert execute(tmp_path / "main").splitlines() == NAMES
    assert all(path.read_bytes().isascii() for path in out.glob("*.[ch]"))

    # The resolved spec has the names as keys, where they must not turn into patterns.
    again = tmp_path / "again"
    sim.compile(
        model,
        again,
        name="int",
        spec=out / "simulation/spec.toml",
        calib=DATA,
        classes=NAMES,
        target="cortex-m4",
    )
    assert (again / "int.c").read_bytes() == (out / "int.c").read_bytes()


def test_in_a_comparison(model, tmp_path):
    profiles = [tmp_path / f"{number}.toml" for number in range(len(NAMES))]
    for path, name in zip(profiles, NAMES, strict=True):
        path.write_text(f'core = "cortex-m4"\nflash = "64K"\nname = {json.dumps(name)}')
    sim.compare(model, tmp_path / "out", targets=profiles, bits=[8], calib=DATA)
    assert_only_text(tmp_path / "out" / "report.html", model.name, *NAMES)
    with (tmp_path / "out" / "compare.csv").open(encoding="utf-8") as file:
        assert [row["target"] for row in csv.DictReader(file)] == [re.sub("^=", "'=", name) for name in NAMES]
    assert not re.search(r"(?<!\\)<", (tmp_path / "out" / "compare.md").read_text("utf-8"))


def test_no_name_that_is_allowed_collides_with_one_in_the_emitted_c():
    graph, emitted = quantized_example().integer, set()
    for family in FAMILIES:
        emitted |= set(re.findall(r"\w+", " ".join(generate(graph, family, "own").files.values())))
    suffixes = {word[3:].lower() for word in emitted if word.lower().startswith("own_")}
    stems = {
        word.lower().removesuffix(end) for word in emitted for end in suffixes if word.lower().endswith(end)
    }
    for stem in sorted(stem for stem in stems if not stem.startswith("own")):
        try:
            check_name(stem)
        except InputError:
            continue
        for family in FAMILIES:
            HostModel(stem, graph, generate(graph, family, stem).files)
