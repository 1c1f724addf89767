from __future__ import annotations

from pushcm.applier.resource import Attribute, Change, Resource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from pushcm.applier.host import Host


class Anchor(Resource):
    """Does nothing, but passes order and refreshes on. Older modules use it to contain classes."""

    type_name = "anchor"
    attributes = {"name": Attribute("Any name.", namevar=True)}
    reported = False

    def refresh(self, host: Host, changes: Sequence[Change]) -> Change:
        return Change("refresh", None, "passed on")
