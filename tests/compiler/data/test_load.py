import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy
from PIL import Image

from crumbc.compiler.data import load_data, load_samples
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import Graph, Node, predict
from crumbc.compiler.ops import Conv

X = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
Y = np.array([2, 0, 1, 2])


def load(source, shape=(1, 2, 3), classes=3, scale=1.0):
    return load_samples(source, {"in": shape}, classes, scale)


def test_a_graph_gives_the_shapes_and_the_classes(tmp_path):
    dense = Conv.from_matrix(np.ones((3, 6), np.float32), np.zeros(3, np.float32))
    graph = Graph({"in": (1, 6)}, (Node("dense", dense, ("in",)),), {"out": "dense"})
    np.savez(tmp_path / "a.npz", X_test=X, Y_test=np.eye(3)[Y], clip=[7, 7, 3, 3])
    data = load_data(tmp_path / "a.npz", graph, 0.5)
    np.testing.assert_array_equal(data.inputs["in"][:], X.reshape(4, 1, 6) / np.float32(2), strict=True)
    assert (data.labels.tolist(), data.groups.tolist()) == ([2, 0, 1, 2], [1, 1, 0, 0])
    assert data.take([3]).labels.tolist() == [2] and load_data(data, graph, 0.5) is data
    with pytest.raises(InputError, match="from 1 to 3, but the model has 3"):
        load_data((X, Y + 1), graph)


def test_npy_and_a_lone_sample(tmp_path):
    np.save(tmp_path / "a.npy", X[1])
    assert load(tmp_path / "a.npy").inputs["in"][:].tolist() == [[X[1].tolist()]]


def test_several_inputs_by_name_or_number():
    shapes = {"a": (1, 6), "b": (1, 1)}
    for arrays in {"b": Y, "a": X}, {"x1": Y, "x0": X}:
        assert load_samples(arrays, shapes, None).inputs["b"][:].ravel().tolist() == Y.tolist()
    with pytest.raises(InputError, match="named 'a', 'b'"):
        load_samples(X, shapes, None)
    with pytest.raises(InputError, match="'a' has 4, 'b' has 3"):
        load_samples({"a": X, "b": Y[:3]}, shapes, None)


def test_named_labels_and_regression_targets():
    data = load((X, np.array(["up", "down", "left", "up"])))
    assert (data.labels.tolist(), data.class_names) == ([2, 0, 1, 2], ("down", "left", "up"))
    ordered = load({"x": X, "y": ["b", "b", "a", "b"], "class_names": ["c", "b", "a"]})
    assert ordered.labels.tolist() == [1, 1, 2, 1]
    assert load((X, Y + 0.5)).labels is None


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (X.transpose(0, 2, 1), r"shape \(1, 2, 3\), and these have shape \(3, 2\). Transpose"),
        (X[:, :1], "first axis must count samples"),
        (X[:0], "no samples"),
        (np.where(X == 13, np.nan, X), "a NaN in sample 2"),
        (np.where(X == 23, 1e300, X), "an infinity in sample 3"),
        (X.astype(str), "must be real numbers"),
        ((X, Y[:3]), "there are 4 samples"),
        ((X, np.array(list("abab"))), "order cannot be told"),
        ({"x_train": X, "x_test": X}, "under the name 'x'"),
        ("missing.npz", "missing.npz cannot be read"),
    ],
)
def test_bad_data_is_refused_by_name(source, message):
    with pytest.raises(InputError, match=message):
        load(source)


def test_pickled_damaged_and_huge_files_are_refused(tmp_path):
    np.savez(tmp_path / "pickled.npz", x=np.array([{}], object))
    np.savez(tmp_path / "whole.npz", x=X)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:-30])
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive, archive.open("x.npy", "w") as member:
        npy.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 6)})
    for name, message in ("pickled", "pickled Python"), ("cut", "damaged"), ("huge", "its size is not"):
        with pytest.raises(InputError, match=message):
            load(tmp_path / f"{name}.npz")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_large_files_are_read_in_batches(save, tmp_path, monkeypatch):
    monkeypatch.setattr("crumbc.compiler.parallel.core_count", lambda: 2)
    x = np.resize(np.arange(251, dtype=np.uint8), (8000, 10_000))
    save(tmp_path / "large.npz", x=x)
    summing = Conv.from_matrix(np.ones((1, 10_000), np.float32), np.zeros(1, np.float32))
    graph = Graph({"in": (10_000,)}, (Node("sum", summing, ("in",)),), {"out": "sum"})
    tracemalloc.start()
    data = load_data(tmp_path / "large.npz", graph, 2)
    sums = predict(graph, data.inputs)["out"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 3
    np.testing.assert_array_equal(sums[:, 0], 2 * x.sum(1))
    np.testing.assert_array_equal(data.inputs["in"][np.array([7999, 3, 3])], 2.0 * x[[7999, 3, 3]])


def test_an_array_in_fortran_order(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(X))
    assert load(tmp_path / "a.npy").inputs["in"][:].tolist() == X[:, None].tolist()


def load_text(tmp_path, text, **keys):
    (tmp_path / "a.csv").write_bytes(text.encode())
    return load(tmp_path / "a.csv", (1, 3), **keys)


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c,label\n1.5,-2,30,2\n4,5.25,6,0\n",
        "\ufeffLabel, a, b, c\r\n2, 1.5, -2, 30\r\n\r\n0, 4, 5.25, 6",
        "Run 7;;;\n;;;\na;b;c;CLASS;\n1,5;\N{MINUS SIGN}2;30;2;\n;;;\n4;5,25;6;0;\n",
        'sep=,\n"a","b","c","y"\n"1,5","-2","30","2"\n"4","5,25","6","0"\n',
        ",0,1,2,label\n0,1.5,-2,3e1,2\n1,4,5.25,6,0\n",
        "a\tb\tc\tlabel\n1.5\t-2\t30\t2\n# a note\na\tb\tc\tlabel\n4\t5.25\t6\t0\n",
        "1.5  -2 30 2\n4 5.25 6 0\n",
        "2e0,1.5,-2,30\n0,4,5.25,6\n# the end",
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    data = load_text(tmp_path, text)
    assert data.inputs["in"][:][:, 0].tolist() == [[1.5, -2, 30], [4, 5.25, 6]]
    assert data.labels.tolist() == [2, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,,6\n7,8,9\n", "line 2: a value is missing"),
        ("1,2,3\n4,5\n7,8,9\n", "line 2: 2 values, where there should be 3"),
        ("1,2,3\n#DIV/0!,5,6\n", "line 2: '#DIV/0!' is not a plain number"),
        ("label,a,b,c\n1,2,3,\n", "line 2: 3 values, where there should be 4"),
        ("1,2,3\n4,n/a,6\n7,8,9\n", "line 2: 'n/a' is not a plain number"),
        ("1;2;3\n1,234;5;6\n", "decimals or thousands"),
        ("0,5,5,1\n1,5,5,0\n", "names it 'label'"),
        ("1,2,3,4,5\n", "has 5 values in a row and the model takes 3"),
        ("0,1,2,3\n4,5,6,1\n", "a header or a sample"),
        ("a,b,c\n", "no rows of numbers"),
    ],
)
def test_csv_that_is_broken_or_ambiguous(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_text(tmp_path, text)


def test_class_names_in_csv_may_differ_in_case(tmp_path):
    data = load_text(tmp_path, "1,2,3,walk\n4,5,6,run\n7,8,9,WALK\n", classes=2)
    assert (data.labels.tolist(), data.class_names) == ([1, 0, 1], ("run", "walk"))


def save_image(path, colour, size=(6, 5)):
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", size, colour).save(path)


def test_images_take_the_models_size_colours_and_order(tmp_path):
    save_image(tmp_path / "dog" / "a.PNG", (10, 20, 30))
    save_image(tmp_path / "cat" / "b.bmp", (200, 200, 200), (40, 30))
    (tmp_path / "cat" / "._b.png").write_text("left by macOS")
    planar = load(tmp_path, (1, 3, 5, 6), 2)
    assert (planar.class_names, planar.labels.tolist()) == (("cat", "dog"), [0, 1])
    assert planar.inputs["in"][:][:, 0, :, 4, 5].tolist() == [[200] * 3, [10, 20, 30]]
    assert load(tmp_path, (1, 5, 6, 1), 2).inputs["in"][:][:, 0, 0, 0, 0].tolist() == [200, 18]
    (tmp_path / "dog" / "c.jpg").write_text("not an image")
    with pytest.raises(InputError, match=r"c\.jpg cannot be read as an image"):
        load(tmp_path, (1, 5, 6, 1), 2)


def test_folders_named_by_number_are_those_classes(tmp_path):
    for name in "2", "10":
        save_image(tmp_path / name / "a.png", "red")
    assert load(tmp_path, (1, 90), 11).labels.tolist() == [10, 2]


@pytest.mark.parametrize("stray", ["Dog", "\uff44\uff4f\uff47"])
def test_a_stray_spelling_does_not_reorder_the_classes(stray, tmp_path):
    rows = "".join(f"1,2,3,{label}\n" for label in (stray, "cat", "dog", "dog"))
    data = load_text(tmp_path, "a,b,c,label\n" + rows, classes=2)
    assert (data.labels.tolist(), data.class_names) == ([1, 0, 1, 1], ("cat", "dog"))
