"""What a plan or an apply found, host by host."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from pushcm.catalog import Data
from pushcm.diagnostics import Diagnostic, Location

#: Only a comparison of two catalogs has "added" and "removed".
ResourceStatus: TypeAlias = Literal[
    "unchanged", "changed", "failed", "skipped", "uncertain", "added", "removed"
]
HostStatus: TypeAlias = Literal["unchanged", "changed", "failed", "unreachable", "skipped"]


class Change(NamedTuple):
    """One property's move. A refresh is the property `refresh`."""

    property: str
    before: Data
    after: Data


@dataclass(slots=True)
class ResourceResult:
    """Secrets are hidden already, but the text is the host's: escape it before showing it."""

    ref: str
    status: ResourceStatus
    changes: tuple[Change, ...] = ()
    diff: str | None = None
    message: str | None = None
    location: Location | None = None
    seconds: float = 0.0


@dataclass(slots=True)
class HostResult:
    name: str
    #: In the order applied. After a broken run, what is known to have been applied.
    resources: list[ResourceResult] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    #: Why the run did not start or did not finish. A failed resource alone sets none.
    error: Diagnostic | None = None
    unreachable: bool = False
    #: Why the host was left out, if it was.
    skipped: str | None = None
    #: The host's own names and addresses, each with the word that stands for it in a shared change.
    identity: dict[str, str] = field(default_factory=dict)

    def count(self, status: ResourceStatus) -> int:
        return sum(resource.status == status for resource in self.resources)

    @property
    def status(self) -> HostStatus:
        if self.skipped:
            return "skipped"
        if self.unreachable:
            return "unreachable"
        if self.error or self.count("failed"):
            return "failed"
        changes = ("changed", "uncertain", "added", "removed")
        return "changed" if any(each.status in changes for each in self.resources) else "unchanged"


def exit_status(hosts: list[HostResult], *, detailed: bool) -> int:
    """0 or 1; or, in detail and as Puppet does, 2 for changes plus 4 for failures."""
    failed = any(host.status in ("failed", "unreachable") for host in hosts)
    if not detailed:
        return int(failed)
    if any(host.unreachable or (host.error and not host.resources) for host in hosts):
        return 1
    reached = [host for host in hosts if not host.skipped]
    changed = any(host.count("changed") or host.count("uncertain") for host in reached)
    return 2 * changed + 4 * failed
