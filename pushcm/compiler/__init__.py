"""Site and node to catalog, as Puppet 7 would compile it."""

from pushcm.compiler.compiler import Compiler
from pushcm.compiler.inputs import CompileOptions, Export, FleetView, NoFleet

__all__ = ["CompileOptions", "Compiler", "Export", "FleetView", "NoFleet"]
