"""All that the hosts of one site share in one process."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pushcm.catalog import Catalog
from pushcm.compiler.inputs import CompileOptions, FleetView, NoFleet
from pushcm.compiler.world import World

if TYPE_CHECKING:
    from pushcm.site import Node, Site


class Compiler:
    """Make one for a process and compile every host with it. It reads each file only once."""

    def __init__(self, site: Site, options: CompileOptions | None = None) -> None:
        self.site = site
        self.options = options or CompileOptions()
        self.world = World()

    def compile(self, node: Node, fleet: FleetView | None = None) -> Catalog:
        """The node's catalog. Every failure is a PushcmError."""
        from pushcm.compiler.compilation import Compilation

        return Compilation(self, node, fleet or NoFleet()).run()
