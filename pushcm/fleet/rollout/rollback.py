"""Has each host undo its last run that changed files. It needs nothing of the site's code."""

from __future__ import annotations

import asyncio

from pushcm.applier import main as applier
from pushcm.applier import resources
from pushcm.diagnostics import Diagnostic
from pushcm.fleet.fleet import Fleet
from pushcm.fleet.member import identity_of
from pushcm.fleet.results import HostResult
from pushcm.fleet.rollout.history import Recorder
from pushcm.fleet.rollout.identity import identify_run
from pushcm.fleet.sessions.session import HostSession
from pushcm.fleet.sessions.standing import PastRun
from pushcm.fleet.sessions.visits import visit
from pushcm.payload import Payload
from pushcm.payload.payload import Label
from pushcm.site import Host


async def roll_back(
    fleet: Fleet, hosts: list[Host], *, dry_run: bool
) -> list[tuple[HostResult, PastRun | None]]:
    """Each host's result, with the run that it undid."""
    identity, payload = identify_run(), _payload()
    names = [host.name for host in hosts]
    recorder = None if dry_run else Recorder(fleet, "rollback", identity, names)
    fleet.changing_hosts = not dry_run

    async def on_host(host: Host) -> tuple[HostResult, PastRun | None]:
        result, undone = HostResult(host.name, identity=identity_of(host, {})), None

        async def work(session: HostSession) -> None:
            nonlocal undone
            fleet.progress.enter(host.name, "planning" if dry_run else "applying")
            await session.run(payload, result, dry_run=dry_run, identity=identity, do="rollback")
            undone = PastRun.read(session.ending.get("undone"))
            if not undone and not result.error:
                message = "the host remembers no run that changed a file"
                hint = "each user has a journal of their own: use the apply's --user and --sudo"
                result.warnings.append(Diagnostic("nothing-to-undo", message, hint=hint))

        await visit(fleet, host, result, work)
        if recorder:
            recorder.note(result)
        return result, undone

    return await asyncio.gather(*map(on_host, hosts))


def _payload() -> Payload:
    """The host alone knows what it will touch, so all that it reports are children of one step."""
    types = filter(None, map(resources.builtin_type, resources.builtin_names()))
    refreshable = [each.__module__ for each in types if each.overrides("refresh")]
    return Payload(
        message={},
        labels={0: Label("Rollback", None, reported=False)},
        modules=[applier.ROLLBACK_MODULE, *refreshable],
        plugins={},
        blobs={},
        secrets=frozenset(),
        warnings=[],
    )
