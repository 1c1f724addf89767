from __future__ import annotations

from pushcm.applier.resource import Attribute, Change, Resource, anything, boolean

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from pushcm.applier.host import Host


class Notify(Resource):
    """Puts a message in the report. It counts as a change in every run."""

    type_name = "notify"
    attributes = {
        "name": Attribute("Any name.", namevar=True),
        "message": Attribute("What to say; by default, the name.", anything),
        "withpath": Attribute("Has no effect: a report names the resource anyway.", boolean),
    }

    def inspect(self, host: Host) -> Iterator[Change]:
        yield Change("message", "absent", self.parameters.get("message", self.name))
