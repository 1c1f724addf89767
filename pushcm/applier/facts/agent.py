"""Signs that a Puppet agent still manages this host. No process is started to find them."""

from __future__ import annotations

import os
import re

from pushcm.applier.facts.reading import names_in, read

_UNIT = re.compile(r"puppet(-?agent|-run)?\.(service|timer)$")


def puppet_agent() -> str | None:
    """What shows that there is one, as a clause."""
    return _daemon() or _enabled_unit() or _enabled_script()


def _daemon() -> str | None:
    for pid in filter(str.isdigit, names_in("/proc")):
        # The name comes first, as reading the arguments of a stuck process can hang.
        if read(f"/proc/{pid}/comm").startswith(("puppet", "ruby")):
            words = read(f"/proc/{pid}/cmdline").replace("\0", " ")
            if re.search(r"(^|[/ ])puppet:? agent( |$)", words) and _shares_our_root(pid):
                return "a Puppet agent is running"
    return None


def _shares_our_root(pid: str) -> bool:
    """An agent in a container manages only the container."""
    try:
        return os.path.samefile(f"/proc/{pid}/root/etc", "/etc")
    except OSError as problem:
        return isinstance(problem, PermissionError)


def _enabled_unit() -> str | None:
    for target in ("multi-user", "timers"):
        for name in filter(_UNIT.match, names_in(f"/etc/systemd/system/{target}.target.wants")):
            if os.path.realpath(f"/etc/systemd/system/{name}") != os.devnull:  # masked
                return f"Puppet's {name} is enabled"
    return None


def _enabled_script() -> str | None:
    if os.path.isdir("/run/systemd/system"):
        return None
    names = (name for level in "23" for name in names_in(f"/etc/rc{level}.d"))
    enabled = any(re.fullmatch(r"S\d+puppet", name) for name in names)
    return "Puppet's init script is enabled" if enabled else None
