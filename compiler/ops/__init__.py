"""The operators, one to a file. Importers translate into this set and nothing else."""

from crumbc.compiler.ops.add import Add, IntAdd
from crumbc.compiler.ops.affine import Affine, IntAffine
from crumbc.compiler.ops.argmax import ArgMax, IntArgMax
from crumbc.compiler.ops.base import IntOp, Op, Operator, Weighted
from crumbc.compiler.ops.channel_map import ChannelMap, IntChannelMap
from crumbc.compiler.ops.conv import Conv, IntConv
from crumbc.compiler.ops.expression import Expression, X, call, clip
from crumbc.compiler.ops.extremum import Extremum, IntExtremum
from crumbc.compiler.ops.map import IntCurve, IntMap, Map
from crumbc.compiler.ops.multiply import IntMultiply, Multiply
from crumbc.compiler.ops.normalize import IntNormalize, Normalize
from crumbc.compiler.ops.pool import IntAveragePool, IntMaxPool, Pool
from crumbc.compiler.ops.prelu import IntPRelu, PRelu
from crumbc.compiler.ops.rearrange import IntRearrange, Rearrange
from crumbc.compiler.ops.recurrence import Recurrence
from crumbc.compiler.ops.recurrence_integer import IntRecurrence
from crumbc.compiler.ops.reshape import IntReshape, Reshape
from crumbc.compiler.ops.resize import IntResize, Resize
from crumbc.compiler.ops.softmax import IntSoftmax, Softmax

__all__ = [
    "Add",
    "Affine",
    "ArgMax",
    "ChannelMap",
    "Conv",
    "Expression",
    "Extremum",
    "IntAdd",
    "IntAffine",
    "IntArgMax",
    "IntAveragePool",
    "IntChannelMap",
    "IntConv",
    "IntCurve",
    "IntExtremum",
    "IntMap",
    "IntMaxPool",
    "IntMultiply",
    "IntNormalize",
    "IntOp",
    "IntPRelu",
    "IntRearrange",
    "IntRecurrence",
    "IntReshape",
    "IntResize",
    "IntSoftmax",
    "Map",
    "Multiply",
    "Normalize",
    "Op",
    "Operator",
    "PRelu",
    "Pool",
    "Rearrange",
    "Recurrence",
    "Reshape",
    "Resize",
    "Softmax",
    "Weighted",
    "X",
    "call",
    "clip",
]
