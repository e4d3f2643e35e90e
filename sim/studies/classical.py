"""The three classical classifiers of the image study."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from crumbc.compiler.numerics.arrays import Array

MOST_SAMPLES = 5000  # an SVM's time and memory grow with the square of this

Predictor: TypeAlias = Callable[[Array], Array]


def _svm(x: Array, y: Array) -> Predictor:
    from sklearn.svm import SVC

    # Linear, with the products left to BLAS, which is many times as fast as the solver's own.
    fitted = SVC(kernel="precomputed").fit(x @ x.T, y)
    return lambda other: np.asarray(fitted.predict(other @ x.T))


def _neighbours(x: Array, y: Array) -> Predictor:
    from sklearn.neighbors import KNeighborsClassifier

    predict: Predictor = KNeighborsClassifier(min(3, len(x))).fit(x, y).predict
    return predict


def _logistic(x: Array, y: Array) -> Predictor:
    from sklearn.linear_model import LogisticRegression

    centre = x.mean(0)  # changes no prediction, and the solver converges far sooner
    fitted = LogisticRegression(C=10, max_iter=2000).fit(x - centre, y)
    return lambda other: np.asarray(fitted.predict(other - centre))


TRAINERS: dict[str, Callable[[Array, Array], Predictor]] = {
    "SVM": _svm,
    "3-nearest-neighbours": _neighbours,
    "logistic regression": _logistic,
}
"""Each takes rows of pixels from 0 to 1, and their labels."""
