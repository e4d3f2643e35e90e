"""Trains the example's classifier on Fashion-MNIST, and saves it with a few hundred of the images.

    python examples/fashion/train.py [FOLDER]

FOLDER has the data set's four .gz files; Debian's dataset-fashion-mnist puts them in the default. It needs
TensorFlow, and takes a few minutes.
"""

import gzip
import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

HERE = Path(__file__).parent
CLASSES = ("T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot")
EPOCHS, BATCH, CALIBRATION_IMAGES, TEST_IMAGES = 8, 128, 400, 500


def read(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    return images[16:].reshape(-1, 28, 28, 1), labels[8:]


def network() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((28, 28, 1), name="image"),
            layers.Conv2D(16, 3, padding="same", activation="relu", name="conv1"),
            layers.MaxPooling2D(name="pool1"),
            layers.Conv2D(32, 3, padding="same", activation="relu", name="conv2"),
            layers.MaxPooling2D(name="pool2"),
            layers.Conv2D(32, 3, strides=2, activation="relu", name="conv3"),
            layers.Flatten(name="flatten"),
            layers.Dense(64, activation="relu", name="hidden"),
            layers.Dense(len(CLASSES), name="scores"),
            layers.Softmax(name="softmax"),
        ],
        name="fashion",
    )


def main(folder: Path) -> None:
    keras.utils.set_random_seed(0)
    (x, y), (x_test, y_test) = read(folder, "train"), read(folder, "t10k")
    calibration, training = slice(CALIBRATION_IMAGES), slice(CALIBRATION_IMAGES, None)

    model = network()
    rate = keras.optimizers.schedules.CosineDecay(4e-3, EPOCHS * len(x[training]) // BATCH)
    model.compile(keras.optimizers.AdamW(rate, 0.05), "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(x[training] / np.float32(255), y[training], BATCH, EPOCHS, verbose=2)
    print(f"test accuracy: {model.evaluate(x_test / np.float32(255), y_test, 500, verbose=0)[1]:.2%}")

    without_optimizer = network()
    without_optimizer.set_weights(model.get_weights())
    without_optimizer.save(HERE / "fashion.keras")
    np.savez_compressed(HERE / "calib.npz", x=x[calibration], y=y[calibration], class_names=CLASSES)
    np.savez_compressed(
        HERE / "test.npz", x=x_test[:TEST_IMAGES], y=y_test[:TEST_IMAGES], class_names=CLASSES
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "/usr/share/datasets/fashion-mnist"))
