from __future__ import annotations

from pushcm.applier.resource import Attribute, Resource, absolute_path, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _folder(value: Any) -> str | None:
    return None if text(value) == "false" else absolute_path(value)


class Filebucket(Resource):
    """A folder on the host where files with `backup => NAME` keep their old content, by SHA-256.

    The bucket `puppet` need not be declared. There is no server, so a remote bucket is the same
    as that one.
    """

    type_name = "filebucket"
    reported = False
    attributes = {
        "name": Attribute("The name that `backup` gives.", namevar=True),
        "path": Attribute("The folder; by default, `clientbucket` in the state folder.", _folder),
        "server": Attribute("Has no effect."),
        "port": Attribute("Has no effect."),
    }
