"""One host's plan or apply, with the checks around it: drift, lock-out and health."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace

from pushcm.applier import main as applier
from pushcm.fleet.fleet import Fleet
from pushcm.fleet.results import HostResult, ResourceResult
from pushcm.fleet.rollout.parcel import Parcel, extended
from pushcm.fleet.sessions.session import HostSession, RunIdentity
from pushcm.payload import Payload
from pushcm.secrecy import Redactor
from pushcm.site import Host
from pushcm.transport import Endpoint


class Delivery:
    """All that happens goes into the result. Each check is imported only by a run that makes it."""

    def __init__(self, fleet: Fleet, host: Host, identity: RunIdentity, result: HostResult) -> None:
        self._fleet = fleet
        self._host = host
        self._identity = identity
        self._result = result

    async def plan(self, session: HostSession, payload: Payload) -> None:
        await self._run(session, payload, dry_run=True)

    async def apply(self, session: HostSession, parcel: Parcel) -> None:
        payload, result, new_way = parcel.payload, self._result, None
        if parcel.fingerprints is not None:
            payload = extended(payload, applier.REVIEW_MODULE, reviewed=parcel.fingerprints)
        if parcel.tagged_for_access is not None and self._wants_guard():
            new_way = await self._run_guarded(session, payload, parcel.tagged_for_access)
        else:
            await self._run(session, payload, dry_run=False)
        if result.error and result.error.code == "host-held":
            result.skipped, result.error = result.error.message, None
        elif not result.error and "drifted" in session.ending:
            from pushcm.fleet.rollout.drift import report_drift

            report_drift(session.ending["drifted"], payload, result)
        if self._fleet.options.health_check and result.status in ("changed", "unchanged"):
            await self._check_health(session, new_way, Redactor(payload.secrets))

    def _wants_guard(self) -> bool:
        host = self._host
        has_login = host.sudo or not Endpoint(host.name, host.address).is_local
        return self._fleet.options.lockout_guard and has_login

    async def _run_guarded(
        self, session: HostSession, payload: Payload, tagged: list[int]
    ) -> Host | None:
        """If the run did touch access, gives the way in that is now known to work."""
        from pushcm.fleet.rollout.lockout import LockoutWatch

        orders = {"seconds": self._fleet.site.settings.lockout_timeout, "tagged": tagged}
        guarded = extended(payload, applier.GUARD_MODULE, guard=orders)
        watch = LockoutWatch(self._fleet, self._host, self._identity.id)
        run = asyncio.create_task(self._run(session, guarded, dry_run=False, on_guard=watch.note))
        try:
            await watch.follow(run, self._result, Redactor(payload.secrets))
        finally:
            run.cancel()
        if run.cancelled():
            session.abort()
        else:
            run.result()
        return watch.new_way if watch.was_needed else None

    async def _run(
        self,
        session: HostSession,
        payload: Payload,
        *,
        dry_run: bool,
        on_guard: Callable[[list[str]], None] | None = None,
    ) -> None:
        progress, result, total = self._fleet.progress, self._result, payload.total
        progress.enter(result.name, "planning" if dry_run else "applying")
        if self._fleet.options.timings:
            payload = replace(payload, message=payload.message | {"timed": True})

        def advance(_: ResourceResult) -> None:
            progress.advance(result.name, min(len(result.resources), total), total)

        await session.run(
            payload,
            result,
            dry_run=dry_run,
            identity=self._identity,
            on_result=advance,
            on_guard=on_guard,
        )

    async def _check_health(
        self, session: HostSession, new_way: Host | None, redactor: Redactor
    ) -> None:
        from pushcm.fleet.rollout.health import check_health

        self._fleet.progress.enter(self._host.name, "checking health")
        if new_way is None:
            await check_health(self._fleet, session, redactor)
            return
        fresh = await self._fleet.connections.open(new_way)  # the old one may have been cut
        try:
            await check_health(self._fleet, fresh, redactor)
        finally:
            fresh.abort()
