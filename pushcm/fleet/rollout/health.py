"""The command that says whether a host still works after its apply."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from pushcm.applier import main as applier
from pushcm.diagnostics import error
from pushcm.fleet.fleet import Fleet
from pushcm.fleet.sessions.answers import expect
from pushcm.fleet.sessions.session import ANSWER_SECONDS, HostSession
from pushcm.secrecy import Redactor


async def check_health(fleet: Fleet, session: HostSession, redactor: Redactor) -> None:
    """Raises `PushcmError` unless one of the tries succeeds."""
    options = fleet.options
    request = {"do": "health", "command": options.health_check, "timeout": options.health_timeout}
    for tries in range(1, options.health_retries + 2):
        patience = options.health_timeout + ANSWER_SECONDS
        answer = await session.ask(applier.HEALTH_MODULE, request, seconds=patience)
        if answer.get("problem") is None:
            return
        if tries > options.health_retries or await _is_stopped_within(fleet, options.health_pause):
            break
    ending, _, output = expect(answer["problem"], str, "a message").partition("\n")
    lines = [f"the health check {ending}" + f", in the last of {tries} tries" * (tries > 1)]
    lines += [f"  {line}" for line in redactor.text(output)[-4000:].splitlines()]
    raise error("unhealthy", "\n".join(lines))


async def _is_stopped_within(fleet: Fleet, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(fleet.stopping.wait(), seconds)
    return fleet.stopping.is_set()
