"""Holds hosts back from applies, and releases them. A hold lives on the host, so it binds all."""

from __future__ import annotations

import asyncio

from pushcm.applier import main as applier
from pushcm.catalog import Data
from pushcm.diagnostics import Diagnostic
from pushcm.fleet.fleet import Fleet
from pushcm.fleet.results import Change, HostResult, ResourceResult
from pushcm.fleet.rollout.identity import identify_run
from pushcm.fleet.sessions.answers import expect
from pushcm.fleet.sessions.session import HostSession
from pushcm.fleet.sessions.visits import visit
from pushcm.site import Host

_NOT_SHARED = Diagnostic(
    "hold-not-shared",
    "this hold binds only the applies that log in as the same user",
    hint="hold it with --sudo, or as root, to bind everyone",
)


async def hold(fleet: Fleet, hosts: list[Host], reason: str) -> list[HostResult]:
    request = {"do": "hold", "user": identify_run().user, "reason": reason}
    return await asyncio.gather(*(_tell(fleet, host, request) for host in hosts))


async def release(fleet: Fleet, hosts: list[Host]) -> list[HostResult]:
    return await asyncio.gather(*(_tell(fleet, host, {"do": "release"}) for host in hosts))


async def _tell(fleet: Fleet, host: Host, request: dict[str, Data]) -> HostResult:
    result = HostResult(host.name)

    async def work(session: HostSession) -> None:
        answer = await session.ask(applier.HOLDING_MODULE, request)
        former = answer.get("former") and expect(answer["former"], str, "a hold")[:1000]
        if former or "reason" in request:
            change = Change("reason", former, request.get("reason"))
            result.resources.append(ResourceResult("Hold", "changed", (change,)))
        if answer.get("binds_others") is False:
            result.warnings.append(_NOT_SHARED)

    return await visit(fleet, host, result, work)
