"""Recognises an image in the shape of a model's input."""

from crumbc.compiler.numerics.window import Shape


def image_layout(shape: Shape) -> tuple[tuple[int, int, int], bool] | None:
    """Height, width and channels, and whether the model wants the channels first."""
    match [size for size in shape if size != 1]:
        case [height, width]:
            return (height, width, 1), False
        case [height, width, 2 | 3 | 4 as channels]:
            return (height, width, channels), False
        case [2 | 3 | 4 as channels, height, width]:
            return (height, width, channels), True
    return None
