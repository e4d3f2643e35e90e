"""The operators, one to a file. Importers translate into this set and nothing else."""

from crumbc.compiler.ops.base import IntOp, Op, Operator, Weighted
from crumbc.compiler.ops.conv import Conv, IntConv
from crumbc.compiler.ops.reshape import IntReshape, Reshape

__all__ = ["Conv", "IntConv", "IntOp", "IntReshape", "Op", "Operator", "Reshape", "Weighted"]
