"""What a compile is given of a host: its classification, and facts from a file, the store or it."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from pushcm.catalog import Data
from pushcm.diagnostics import Diagnostic, PushcmError, error
from pushcm.fleet.member import Member, identity_of
from pushcm.site import Node, OfflineFacts, classify, fold_names

if TYPE_CHECKING:
    from pushcm.fleet.fleet import Fleet

NO_FACTS = "no-facts"


class Nodes:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._offline = OfflineFacts(fleet.options.facts) if fleet.options.facts else None

    async def node(self, member: Member[Any], *, fresh: bool) -> Node:
        classifying = asyncio.ensure_future(classify(self._fleet.site, member.host))
        # Only connecting is slow enough to overlap with the ENC, and groups may disagree on how.
        if not fresh or self._offline or member.host.problems:
            await classifying
        try:
            offline = self._offline.get(member.name) if self._offline else None
            facts = offline if offline is not None else await self._find_facts(member, fresh=fresh)
        finally:
            classification = await classifying
        member.identity = identity_of(member.host, facts)
        return Node(member.name, facts, offline is not None, classification)

    async def _find_facts(self, member: Member[Any], *, fresh: bool) -> dict[str, Data]:
        if fresh:
            try:
                return await self.gather(member, keep_session=True)
            except PushcmError as failure:
                # It cannot be changed, but others should collect from it as if it were no target.
                member.setback = failure
        if cached := self._fleet.store.facts(member.name):
            member.facts_age = cached.age
            if not fresh and (warning := self.stale_facts([member])):
                member.remarks.append(warning)
            return cached.facts
        if member.setback:
            raise member.setback
        if not self._fleet.options.may_connect:
            message = f"there are no facts for {member.name}, and this command does not connect"
            hint = "gather them once with `pushcm facts TARGETS`, or name a file with --facts"
            raise error(NO_FACTS, message, hint=hint)
        return await self.gather(member, keep_session=False)

    async def gather(self, member: Member[Any], *, keep_session: bool) -> dict[str, Data]:
        facts, warnings = await self._fleet.connections.facts(
            member.host, keep_session=keep_session
        )
        member.remarks += warnings
        self._fleet.remember(lambda: self._fleet.store.remember_facts(member.name, facts))
        return facts

    def stale_facts(self, members: list[Member[Any]]) -> Diagnostic | None:
        limit = self._fleet.site.settings.stale_after
        ages = {host.name: host.facts_age for host in members if host.facts_age is not None}
        stale = {name: age for name, age in ages.items() if age >= limit}
        if not stale:
            return None
        names, age = fold_names(stale), _in_words(max(stale.values()))
        message = f"the cached facts of {names} are {'up to ' * (len(stale) > 1)}{age} old"
        return Diagnostic("stale-facts", message, hint=f"pushcm facts '{names}' gathers new ones")


def _in_words(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} seconds"
