"""Trains a digit classifier for parts with 2 KB of RAM, such as the CH32V003 and the ATmega328P.

    python examples/digits/train.py TRAIN.npz

TRAIN.npz holds MNIST's training set (LeCun, Cortes and Burges): `x`, 28x28x1 bytes, and labels `y`. It needs
TensorFlow, and takes a minute or two.
"""

import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

EPOCHS, BATCH = 5, 128


def network() -> keras.Model:
    """Strides shrink the maps at once, so that none is much larger than the image."""
    return keras.Sequential(
        [
            keras.Input((28, 28, 1), name="image"),
            layers.Conv2D(8, 4, strides=3, activation="relu", name="conv1"),
            layers.Conv2D(16, 3, strides=2, activation="relu", name="conv2"),
            layers.Conv2D(32, 3, activation="relu", name="conv3"),
            layers.Flatten(name="flatten"),
            layers.Dense(10, name="scores"),
        ],
        name="digits",
    )


def main(data: Path) -> None:
    keras.utils.set_random_seed(0)
    with np.load(data) as arrays:
        x, y = arrays["x"] / np.float32(255), arrays["y"]

    model = network()
    rate = keras.optimizers.schedules.CosineDecay(1e-2, EPOCHS * len(x) // BATCH)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.AdamW(rate, 0.05), loss, metrics=["accuracy"])
    model.fit(x, y, BATCH, EPOCHS, verbose=2)

    without_optimizer = network()
    without_optimizer.set_weights(model.get_weights())
    without_optimizer.save(Path(__file__).with_name("digits.keras"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
