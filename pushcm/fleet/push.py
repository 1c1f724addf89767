"""The second half of a plan or an apply: each compiled catalog goes to its host."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Self

from pushcm.catalog import Catalog
from pushcm.diagnostics import PushcmError
from pushcm.fleet.connections import Stopped
from pushcm.fleet.fleet import Fleet
from pushcm.fleet.identity import identify_run
from pushcm.fleet.member import Member
from pushcm.fleet.results import HostResult, ResourceResult
from pushcm.fleet.session import HostSession, RunIdentity
from pushcm.payload import Payload, PayloadOptions, build
from pushcm.site import Host, Site
from pushcm.transport import Unreachable

INTERRUPTED = "the run was interrupted"


class Push:
    """Hosts whose payloads are ready. It may be planned and then applied."""

    def __init__(self, fleet: Fleet, members: list[Member[Payload]], identity: RunIdentity) -> None:
        self._fleet = fleet
        self._members = members
        self._identity = identity

    @classmethod
    async def prepare(cls, fleet: Fleet, hosts: list[Host]) -> Self:
        """Returns once every host has compiled or failed, so errors come before any change."""
        options = fleet.options
        selection = PayloadOptions(
            tuple(options.tags), tuple(options.skip_tags), tuple(options.only), options.show_secrets
        )
        members = await fleet.compile(hosts, partial(_payload, options=selection), fresh=True)
        return cls(fleet, members, await identify_run(fleet.site.root))

    async def plan(self) -> list[HostResult]:
        return await asyncio.gather(*(self._run(host, dry_run=True) for host in self._members))

    async def apply(self) -> list[HostResult]:
        self._fleet.changing_hosts = True
        return await asyncio.gather(*(self._run(host, dry_run=False) for host in self._members))

    async def _run(self, member: Member[Payload], *, dry_run: bool) -> HostResult:
        fleet = self._fleet
        silenced = fleet.site.settings.silence
        result = member.result(silenced)
        if not result.error:
            try:
                async with fleet.connections.session(member.host) as session:
                    await self._converse(session, member.product(), result, dry_run=dry_run)
            except Stopped:
                result.skipped = INTERRUPTED
            except PushcmError as failure:
                result.error = failure.diagnostic
                result.unreachable = isinstance(failure, Unreachable)
        result.warnings = [warning for warning in result.warnings if warning.code not in silenced]
        fleet.progress.enter(member.name, "done")
        return result

    async def _converse(
        self, session: HostSession, payload: Payload, result: HostResult, *, dry_run: bool
    ) -> None:
        progress, total = self._fleet.progress, payload.total
        progress.enter(result.name, "planning" if dry_run else "applying")

        def advance(_: ResourceResult) -> None:
            progress.advance(result.name, min(len(result.resources), total), total)

        async def relay_stop() -> None:
            await self._fleet.stopping.wait()
            await session.stop()

        relay = asyncio.create_task(relay_stop())
        try:
            await session.run(
                payload, result, dry_run=dry_run, identity=self._identity, on_result=advance
            )
        finally:
            relay.cancel()
            await asyncio.gather(relay, return_exceptions=True)


def _payload(catalog: Catalog, site: Site, *, options: PayloadOptions) -> Payload:
    payload = build(catalog, site, options)
    catalog.warnings += payload.warnings
    return payload
