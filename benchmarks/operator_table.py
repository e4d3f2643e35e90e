"""Writes the table of operators by format into docs/models.md, from the importers' own tables."""

from benchmarks.common import publish
from crumbc.compiler.importers import keras, onnx, tflite

TABLES = {".tflite": tflite.TABLE, "Keras": keras.TABLE, "ONNX": onnx.TABLE}


def rows() -> list[list[str]]:
    topics = sorted({topic for table in TABLES.values() for topic in table.topics.values()})
    return [
        [
            topic,
            *(
                ", ".join(sorted(kind for kind in table.topics if table.topics[kind] == topic))
                for table in TABLES.values()
            ),
        ]
        for topic in topics
    ]


if __name__ == "__main__":
    publish("models.md", "operators", ["", *TABLES], rows())
