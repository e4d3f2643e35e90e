"""What a test may need beyond the Python packages. Without it the test skips, and says why."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def shared(relative):
    """The path of a file in ../shared."""
    if not (SHARED / relative).exists():
        pytest.skip(f"needs ../shared/{relative}")
    return SHARED / relative


def tool(name):
    """The path of a program."""
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")
