"""Which hosts a change reaches: the fleet compiled at a git revision, and from the working tree."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from pushcm.diagnostics import Diagnostic, PushcmError
from pushcm.fleet.fleet import Fleet
from pushcm.fleet.member import Member
from pushcm.fleet.nodes import NO_FACTS
from pushcm.fleet.results import HostResult
from pushcm.insight.comparison import Comparison
from pushcm.insight.outline import Outline, outline_of
from pushcm.insight.revision import Revision, scratch_revision
from pushcm.site import Inventory


async def diff_hosts(
    fleet: Fleet, name: str, targets: str, *, modulepath: str | None, manifest: Path | None
) -> list[HostResult]:
    """`modulepath` and `manifest` are the options with which the fleet's own site was loaded."""
    with scratch_revision(name, fleet.site) as revision:
        try:
            site = revision.load(modulepath, manifest)
            inventories = site.inventory, fleet.site.inventory
        except PushcmError as failure:
            _ = fleet.site.inventory  # A fault of the working tree's is not the revision's.
            raise PushcmError(revision.told(failure.diagnostic)) from None
        names = _targets(*inventories, targets, fleet.options.admits_unlisted_hosts)
        async with Fleet(site, replace(fleet.options, reuse=False), fleet.progress) as earlier:
            earlier.store = fleet.store
            old = await _outline(earlier, names, fleet.site.inventory, revision.renames)
            earlier.stop_workers()
            new = await _outline(fleet, names, site.inventory, {})
            return [_compare(old.get(host), new.get(host), revision, fleet) for host in names]


def _targets(old: Inventory, new: Inventory, targets: str, admits_unlisted: bool) -> list[str]:
    """A host that has left a group is still of interest to whoever asks about that group."""
    groups = {
        name: tuple(dict.fromkeys(new.groups.get(name, ()) + old.groups.get(name, ())))
        for name in new.groups | old.groups
    }
    both = Inventory(new.hosts | old.hosts, groups, old.aliases | new.aliases)
    return [host.name for host in both.select(targets, admits_unlisted)]


async def _outline(
    fleet: Fleet, names: list[str], opposite: Inventory, renames: dict[str, str]
) -> dict[str, Member[Outline]]:
    """Leaves out the hosts that only the opposite side lists."""
    own, options = fleet.site.inventory, fleet.options
    listed = (
        own.hosts.get(name) or replace(own.unlisted, name=name)
        for name in names
        if name in own.hosts or name not in opposite.hosts
    )
    hosts = [host.with_options(user=options.user, sudo=options.sudo) for host in listed]
    members = await fleet.compile(hosts, partial(outline_of, renames=renames))
    return {member.name: member for member in members}


def _compare(
    old: Member[Outline] | None, new: Member[Outline] | None, revision: Revision, fleet: Fleet
) -> HostResult:
    member = new or old
    assert member
    before, after = (
        side.product() if side and not side.error else Outline() for side in (old, new)
    )
    comparison = Comparison(before, after, show_secrets=fleet.options.show_secrets)
    result = member.result(frozenset())
    result.error = new.error if new else None
    if old and old.error and not result.error:
        result.error = old.error if old.error.code == NO_FACTS else revision.told(old.error)
    if not result.error:
        result.resources = comparison.results()
    hide, silenced = comparison.redactor.diagnostic, fleet.site.settings.silence
    result.error = result.error and hide(result.error)
    warnings = [*revision.warnings, *_news(old, new, revision)]
    result.warnings = [hide(warning) for warning in warnings if warning.code not in silenced]
    return result


def _news(
    old: Member[Outline] | None, new: Member[Outline] | None, revision: Revision
) -> list[Diagnostic]:
    """A warning that the revision's compile gave too is no part of the change."""
    if not new:
        message = "this host has left the inventory: all that was managed stays on it"
        return [Diagnostic("host-removed", message)]
    known = {revision.told(each).message for each in old.compile_warnings} if old else set()
    fresh = [each for each in new.compile_warnings if revision.told(each).message not in known]
    if not old:
        fresh.append(Diagnostic("host-added", f"this host is new since {revision.name}"))
    return list(dict.fromkeys([*new.remarks, *fresh]))
