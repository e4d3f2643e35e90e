"""The benchmark models, and the tables in the docs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


@dataclass(frozen=True)
class Model:
    file: str
    data: str
    input_scale: float = 1.0

    @property
    def path(self) -> Path:
        return SHARED / "models" / self.file

    @property
    def calib(self) -> Path:
        return SHARED / "data" / self.data / "calib.npz"

    @property
    def test(self) -> Path:
        return SHARED / "data" / self.data / "test.npz"

    @property
    def arguments(self) -> list[object]:
        """As the command takes the model and its data."""
        return [self.path, "--calib", self.calib, "--test", self.test, "--input-scale", self.input_scale]


MLPERF = {
    "kws": Model("kws_dscnn/kws_float.tflite", "kws"),
    "ic": Model("ic_resnet8/ic_float.tflite", "cifar10"),
    "vww": Model("vww_mobilenet/vww_float.tflite", "vww", 1 / 255),
    "ad": Model("ad_autoencoder/ad_float.tflite", "ad"),
}
MODELS = MLPERF | {
    "sww": Model("sww/sww_float.tflite", "sww"),
    "mnist_mlp": Model("mnist_mlp/mnist_mlp.keras", "mnist", 1 / 255),
    "mnist_lenet": Model("mnist_lenet/mnist_lenet.keras", "mnist", 1 / 255),
    "fashion_mlp": Model("fashion_mlp/fashion_mlp.keras", "fashion", 1 / 255),
    "fashion_cnn": Model("fashion_cnn/fashion_cnn.keras", "fashion", 1 / 255),
    "har_cnn1d": Model("har_cnn1d/har_cnn1d.keras", "har"),
    "har_lstm": Model("har_lstm/har_lstm.keras", "har"),
}
DIGITS = Model(str(ROOT / "examples/digits/digits.keras"), "mnist", 1 / 255)


def _block(key: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- {key} -->\n).*(?=<!-- /{key} -->)", re.DOTALL)


def replace_block(path: Path, key: str, text: str) -> None:
    """Puts `text` between `<!-- key -->` and `<!-- /key -->`."""
    page, found = _block(key).subn(lambda _: text, path.read_text("utf-8"))
    if not found:
        raise SystemExit(f"{path} has no <!-- {key} --> block")
    path.write_text(page, "utf-8")


def publish(page: str | Path, key: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table, and puts it in its block of docs/`page`."""
    lines = [header, ["---"] * len(header), *rows]
    table = "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)
    print(table)
    replace_block(ROOT / "docs" / page, key, table)


def published(page: str, key: str) -> dict[str, dict[str, str]]:
    """A table's cells, by the first of their row and of their column."""
    (table,) = _block(key).findall((ROOT / "docs" / page).read_text("utf-8"))
    header, _, *rows = (line[2:-2].split(" | ") for line in table.splitlines())
    return {label: dict(zip(header[1:], cells, strict=True)) for label, *cells in rows}
