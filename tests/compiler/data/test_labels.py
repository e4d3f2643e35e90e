import numpy as np
import pytest
from PIL import Image

from crumbc.compiler.data import load_data
from crumbc.compiler.errors import InputError
from crumbc.compiler.graph import Graph, Node, predict
from crumbc.compiler.importers import import_model
from crumbc.compiler.ops import Conv
from tests.support.needs import shared

KWS = ("down", "go", "left", "no", "off", "on", "right", "stop", "up", "yes", "silence", "unknown")
PETS = ("dog", "cat", "bird")


def linear(matrix, bias=0.0):
    matrix = np.array(matrix, np.float32)
    dense = Conv.from_matrix(matrix, np.full(len(matrix), bias, np.float32))
    return Graph({"in": (1, matrix.shape[1])}, (Node("dense", dense, ("in",)),), {"out": "dense"})


def save(kind, folder, y, names):
    """Samples whose brightest value is their class."""
    x, labels = 200 * np.eye(len(names), dtype=np.uint8)[y], np.array(names)[y]
    if kind == "npz":
        np.savez(folder / "a.npz", x=x, y=labels)
    elif kind == "csv":
        np.savetxt(folder / "a.csv", np.column_stack([x, labels]), "%s", ",")
    else:
        for index, (row, label) in enumerate(zip(x, labels, strict=True)):
            (folder / label).mkdir(exist_ok=True)
            Image.fromarray(row[None]).save(folder / label / f"{index}.png")
        return folder
    return folder / f"a.{kind}"


def is_right(data):
    return data.labels.tolist() == data.inputs["in"][:].argmax(-1).ravel().tolist()


@pytest.mark.parametrize("kind", ["npz", "csv", "images"])
@pytest.mark.parametrize(("y", "classes"), [([0, 1, 2] * 4, ()), ([0, 1, 2], PETS), ([2, 0], PETS)])
def test_names_take_the_models_order(kind, y, classes, tmp_path):
    data = load_data(save(kind, tmp_path, y, PETS), linear(np.eye(3)), 1, classes)
    assert is_right(data) and data.class_names == PETS


@pytest.mark.parametrize("classes", [KWS, ()])
def test_kws_with_names(classes):
    graph, test = (
        import_model(shared("models/kws_dscnn/kws_float.tflite")),
        np.load(shared("data/kws/test.npz")),
    )
    data = load_data((test["x"], np.array(KWS)[test["y"]]), graph, 1, classes)
    assert data.class_names == KWS and np.array_equal(data.labels, test["y"])


@pytest.mark.parametrize(
    ("y", "matrix", "classes", "message"),
    [
        ([0, 1, 2], np.eye(3), (), "do not show which output.*--classes"),
        ([0, 1, 2] * 9, np.ones((3, 3)), (), "--classes.*--input-scale"),
        ([0, 1] * 9, np.eye(3), (), "order cannot be told. Give --classes"),
        ([0, 1], np.eye(3), ("dog", "cats", "bird"), "'cat' is not among --classes.*Did you mean 'cats'"),
        ([0, 1, 2], np.eye(3), ("ant", *PETS), "4 classes are named, and the model has 3"),
    ],
)
def test_an_order_in_doubt_is_refused(y, matrix, classes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_data(save("npz", tmp_path, y, PETS), linear(matrix), 1, classes)


@pytest.mark.parametrize("classes", [("Dog", "_cat_", "BIRD"), ("Hund", "Katze", "Vogel")])
def test_classes_may_respell_or_rename_the_labels(classes, tmp_path):
    data = load_data(save("npz", tmp_path, [0, 1, 2] * 4, PETS), linear(np.eye(3)), 1, classes)
    assert is_right(data) and data.class_names == classes


def test_classes_reorder_the_datas_own_numbering():
    arrays = {"x": np.eye(3), "y": [2, 1, 0], "class_names": sorted(PETS)}
    assert is_right(load_data(arrays, linear(np.eye(3)), 1, PETS))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("key", [int, str])
def test_numbered_folders_in_either_order(first, key, tmp_path):
    names = tuple(sorted(map(str, range(first, first + 12)), key=key))
    data = load_data(save("images", tmp_path, list(range(12)), names), linear(np.eye(12)))
    assert is_right(data) and data.class_names == (None if (first, key) == (0, int) else names)
    with pytest.raises(InputError, match="Give --classes"):
        load_data(tmp_path, linear(np.zeros((12, 12))))


def test_some_of_the_numbered_folders(tmp_path):
    folder = save("images", tmp_path, [2, 3, 5] * 2, sorted(map(str, range(12))))
    assert is_right(load_data(folder, linear(np.eye(12))))


SIGNS = np.tile([0, 1, 1], 6)
MARGINS = np.column_stack([6.0 * SIGNS - 3.25, np.linspace(0, 1, 18)])


@pytest.mark.parametrize("matrix", [[[1, 0]], [[-1, 0], [1, 0]]])
@pytest.mark.parametrize(
    "pair", [(-1, 1), (1, 2), (2, 1), (0, 1), (False, True), ("ok", "fault"), (-1.0, 1.0)]
)
def test_two_classes_by_any_pair_of_labels(pair, matrix, tmp_path):
    y = np.array(pair)[SIGNS]
    np.savetxt(tmp_path / "a.csv", np.column_stack([MARGINS.astype(str), y.astype(str)]), "%s", ",")
    for source in (MARGINS, y), tmp_path / "a.csv":
        data = load_data(source, linear(matrix))
        assert data.labels.tolist() == SIGNS.tolist() and data.targets is None


@pytest.mark.parametrize(
    "y", [[0.5, 2, 3, 1], [0, 1, 2, 1], [-40, 7, 900, 7], [10, 20, 20, 10], [1, 2, 1, 2]]
)
def test_one_outputs_targets(y):
    data = load_data((np.column_stack([y, y]), np.array(y)), linear([[0.5, 0.5]], 0.1))
    assert data.labels is None and data.targets.tolist() == [[it] for it in y]


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("header", ["", "a,b,c,target_1,target_2", "a,b,c,heat,rain"])
def test_targets_in_arrays_and_csv(outputs, header, tmp_path):
    x = np.random.default_rng(0).integers(0, [2, 50, 50], (20, 3))  # the first could pass for labels
    graph = linear([[5, 3, -2], [1, 0, 7]][:outputs])
    y = predict(graph, {"in": x.astype(np.float32)})["out"].reshape(20, -1)
    header = ",".join(header.split(",")[: 3 + outputs])
    np.savetxt(tmp_path / "a.csv", np.hstack([x, y]), "%g", ",", header=header, comments="")
    for source in (x, y), tmp_path / "a.csv":
        data = load_data(source, graph)
        assert data.labels is None and np.array_equal(data.targets, y)
        assert np.array_equal(data.inputs["in"][:][:, 0], x)


def test_one_target_for_several_estimates_is_no_label():
    y = np.array([10, 25, 40, 33])
    assert load_data((y[:, None], y), linear([[0.9], [1], [1.1]])).labels is None
