from __future__ import annotations

import re

from pushcm.applier.providers.tables import ENSURE, TableEntry, one_line, one_word
from pushcm.applier.resource import Attribute, Failure, Invalid, absolute_path, list_of, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from pushcm.applier.host import Host
    from pushcm.applier.providers.tables import Fields
    from pushcm.applier.resource import Resource


def _host_name(value: Any) -> str:
    if not re.fullmatch(r"(\w([\w-]*\w)?(\.|$))+", text(value), re.ASCII):
        raise Invalid("is not a host name")
    return text(value)


def _address(value: Any) -> str:
    import ipaddress

    address = one_word(value)
    try:
        ipaddress.ip_address(address.partition("%")[0])
    except ValueError:
        raise Invalid("is not an IP address") from None
    return address


class HostEntry(TableEntry):
    """One line of /etc/hosts. It can be purged."""

    type_name = "host"
    attributes = {
        "name": Attribute("The host's name.", _host_name, namevar=True),
        "ensure": ENSURE,
        "ip": Attribute("Its IPv4 or IPv6 address, which a new entry needs.", _address),
        "host_aliases": Attribute("Its other names.", list_of(one_word)),
        "comment": Attribute("A note at the end of the line.", one_line),
        "target": Attribute("The file.", absolute_path, default="/etc/hosts"),
        "provider": Attribute("There is only one.", values=("parsed",)),
    }
    properties = ("ip", "host_aliases", "comment")

    @classmethod
    def parse(cls, line: str) -> Fields | None:
        address, name, rest = [*line.split(None, 2), "", ""][:3]
        aliases, _, comment = rest.partition("#")
        fields = {"ip": address, "name": name, "comment": comment.strip()}
        return {**fields, "host_aliases": aliases.split() or None} if name else None

    @classmethod
    def render(cls, fields: Fields) -> str:
        if "ip" not in fields:
            raise Failure("a new entry needs an 'ip'")
        columns = [fields["ip"], fields["name"]]
        if fields.get("host_aliases") is not None:  # Puppet writes an empty array as a column too.
            columns.append(" ".join(fields["host_aliases"]))
        if fields.get("comment"):
            columns.append(f"# {fields['comment']}")
        return "\t".join(columns)

    @classmethod
    def instances(cls, host: Host) -> Iterable[Resource]:
        return cls.named_instances(host)
