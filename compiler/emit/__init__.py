"""Emission: a placed program as the text of C files, and those files as a project for a build system."""

from crumbc.compiler.emit.details import Details, SelfTest, check_name, check_section
from crumbc.compiler.emit.model import Code, emit
from crumbc.compiler.emit.project import FORMATS, Format, as_project

__all__ = [
    "FORMATS",
    "Code",
    "Details",
    "Format",
    "SelfTest",
    "as_project",
    "check_name",
    "check_section",
    "emit",
]
