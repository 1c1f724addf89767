"""The functions for programs. Each returns what `--format json` prints."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pushcm.fleet.compiling.finishes import rendered
from pushcm.fleet.fleet import Fleet
from pushcm.fleet.options import Options
from pushcm.fleet.rollout.push import Push
from pushcm.report.json import catalog_json, encoded_product, result_document
from pushcm.site import Site


def compile(site: Site, targets: str, options: Options | None = None) -> dict[str, Any]:
    """Each host's catalog, or its `error`."""

    async def work(fleet: Fleet) -> dict[str, Any]:
        finish = partial(rendered, render=catalog_json, show_secrets=fleet.options.show_secrets)
        members = await fleet.compile(fleet.select(targets), finish)
        silenced = site.settings.silence
        return {member.name: json.loads(encoded_product(member, silenced)) for member in members}

    return _run(site, options, work)


def plan(site: Site, targets: str, options: Options | None = None) -> dict[str, Any]:
    """What an apply would change on each host."""
    return _run(site, options, partial(_push, targets=targets, dry_run=True))


def apply(site: Site, targets: str, options: Options | None = None) -> dict[str, Any]:
    """Changes each host to match its catalog, without asking."""
    return _run(site, options, partial(_push, targets=targets, dry_run=False))


async def _push(fleet: Fleet, *, targets: str, dry_run: bool) -> dict[str, Any]:
    push = await Push.prepare(fleet, fleet.select(targets))
    results = await (push.plan() if dry_run else push.apply())
    return {result.name: result_document(result) for result in results}


def _run(
    site: Site, options: Options | None, work: Callable[[Fleet], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    async def session() -> dict[str, Any]:
        async with Fleet(site, options or Options()) as fleet:
            return {"hosts": await work(fleet)}

    return asyncio.run(session())
