"""The `crumbc` command: arguments in, tables out.

Commands import the compiler only when they run, so that `--help` and `targets` answer at once.
"""

from crumbc.cli.app import app, main

__all__ = ["app", "main"]
