from __future__ import annotations

import re

from pushcm.applier.providers.tables import ENSURE, TableEntry, one_line
from pushcm.applier.resource import Attribute, Failure, Invalid, absolute_path, list_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from pushcm.applier.host import Host
    from pushcm.applier.providers.tables import Fields
    from pushcm.applier.resource import Resource

_INCLUDE = ":include:"


class Mailalias(TableEntry):
    """One line of /etc/aliases. It does not run `newaliases`. It can be purged."""

    type_name = "mailalias"
    attributes = {
        "name": Attribute("The alias.", one_line, namevar=True),
        "ensure": ENSURE,
        "recipient": Attribute("Where the mail goes.", list_of(one_line)),
        "file": Attribute(
            "A file that lists the recipients.", lambda value: absolute_path(one_line(value))
        ),
        "target": Attribute("The file of aliases.", absolute_path, default="/etc/aliases"),
        "provider": Attribute("There is only one.", values=("aliases",)),
    }
    properties = ("recipient", "file")

    def validate(self) -> None:
        if "recipient" in self and "file" in self:
            raise Invalid("'recipient' and 'file' cannot go together", "file")

    def wanted(self) -> Fields:
        declared = super().wanted()
        return {"recipient": None, "file": None, **declared} if declared else {}

    @classmethod
    def parse(cls, line: str) -> Fields | None:
        name, _, value = (part.strip() for part in line.partition(":"))
        # A line that is continued on the next, or that mixes the two kinds, is kept as it is.
        if not value or value.endswith(",") or (_INCLUDE in value and "," in value):
            return None
        if value.startswith(_INCLUDE):
            return {"name": name, "file": value[len(_INCLUDE) :].strip()}
        recipients = re.findall(r'(?:"[^"]*"|[^,])+', value)
        return {"name": name, "recipient": [each.strip().strip("\"'") for each in recipients]}

    @classmethod
    def render(cls, fields: Fields) -> str:
        if fields.get("file"):
            return f"{fields['name']}: {_INCLUDE} {fields['file']}"
        if not fields.get("recipient"):
            raise Failure("an alias needs a 'recipient' or a 'file'")
        quoted = (f'"{r}"' if re.search(r"[^-+\w@.]", r) else r for r in fields["recipient"])
        return f"{fields['name']}: {','.join(quoted)}"

    @classmethod
    def instances(cls, host: Host) -> Iterable[Resource]:
        return cls.named_instances(host)
