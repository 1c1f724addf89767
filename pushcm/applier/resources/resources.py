from __future__ import annotations

from pushcm.applier.resource import Attribute, Invalid, Resource, boolean, integer, list_of, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from pushcm.applier.host import Host

#: Never purged while `unless_system_user` holds, whatever their uid.
SYSTEM_USERS = ("root", "nobody", "bin", "noaccess", "daemon", "sys")


def _system_limit(value: Any) -> bool | int:
    return integer(value) if text(value).isdecimal() else boolean(value)


class Resources(Resource):
    """Purges what the host has of a type, and the catalog does not manage.

    It spares what a managed resource automatically requires, such as a file's owner, and what has
    appeared since the run began.
    Its metaparameters, such as `noop`, pass to each removal.
    """

    type_name = "resources"
    attributes = {
        "name": Attribute("The type.", lambda value: text(value).lower(), namevar=True),
        "purge": Attribute("Whether to remove what is not managed.", boolean, default=False),
        "unless_system_user": Attribute(
            "Spares users up to this uid. `true` means those below `UID_MIN` of /etc/login.defs.",
            _system_limit,
            default=True,
        ),
        "unless_uid": Attribute("Spares the users with these uids.", list_of(integer), default=()),
    }

    def survey(self, host: Host) -> set[str]:
        def list_names() -> set[str]:
            found = host.types[self.name].instances(host) if self["purge"] else ()
            return {each.name for each in found}

        return host.cached(self.ref, list_names, survives_sweeping=True)

    def children(self, host: Host) -> Iterator[Resource]:
        if not self["purge"]:
            return
        unneeded = self.survey(host).difference(self.parameters.get("needed", ()))
        for found in list(host.types[self.name].instances(host)):
            spared = self.name == "user" and self._spares_user(host, found)
            if found.name in unneeded and not (spared or host.managed(self.name, found.name)):
                yield found

    def _spares_user(self, host: Host, user: Resource) -> bool:
        uid, limit = int(user["uid"]), self["unless_system_user"]
        if uid in self["unless_uid"]:
            return True
        if limit is False:
            return False
        last_system_uid = _first_ordinary_uid(host) - 1 if limit is True else limit
        return user.name in SYSTEM_USERS or uid <= last_system_uid

    def spare(self, names: Iterable[str]) -> None:
        """The payload calls this with what managed resources automatically require."""
        self.parameters["needed"] = sorted(names)

    def check_purgeable(self, purged: type[Resource] | None) -> None:
        """The payload calls this, as only it can find the type."""
        if purged is None:
            raise Invalid(f"pushcm has no type named '{self.name}'", "name")
        if self["purge"] and not purged.overrides("instances"):
            raise Invalid(f"the type '{self.name}' cannot be purged", "purge")


def _first_ordinary_uid(host: Host) -> int:
    for line in (host.files.read("/etc/login.defs") or b"").splitlines():
        words = line.split()
        if len(words) > 1 and words[0] == b"UID_MIN" and words[1].isdigit():
            return int(words[1])
    return 1000 if host.fact("os.family") in ("OpenBSD", "FreeBSD") else 500
