"""Building C, and running it on this computer."""

from crumbc.sim.native.host import HostModel
from crumbc.sim.native.toolchain import Toolchain, host_toolchain, toolchain_for

__all__ = ["HostModel", "Toolchain", "host_toolchain", "toolchain_for"]
