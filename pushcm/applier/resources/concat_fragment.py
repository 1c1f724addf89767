from __future__ import annotations

from pushcm.applier.resource import Attribute, Invalid, Resource, list_of
from pushcm.applier.resources.file import content_value, source_value


class ConcatFragment(Resource):
    """A part of a `concat_file`: of the one that is its `target`, or that has its `tag`."""

    type_name = "concat_fragment"
    reported = False
    attributes = {
        "name": Attribute("Any name.", namevar=True),
        "target": Attribute("The title or path of the `concat_file`.", required=True),
        "content": Attribute("The text.", content_value),
        "source": Attribute("Where the text is, as for `file`.", list_of(source_value)),
        "order": Attribute("Its place among the fragments.", default="10"),
    }

    def validate(self) -> None:
        if ("content" in self) == bool(self["source"]):
            raise Invalid("it needs 'content' or 'source', and not both")
        if any(character in self["order"] for character in "/:\n"):
            raise Invalid("'order' cannot hold '/', ':' or a newline", "order")
