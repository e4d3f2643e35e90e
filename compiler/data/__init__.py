"""Calibration and test data, from files or arrays, checked against the model that will read it."""

from crumbc.compiler.data.dataset import Dataset
from crumbc.compiler.data.load import DataSource, load_data, load_samples

__all__ = ["DataSource", "Dataset", "load_data", "load_samples"]
