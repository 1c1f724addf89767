"""One plan or apply, from the request to its closing words."""

from __future__ import annotations

from pushcm.applier.controller import Controller
from pushcm.applier.engine import Engine
from pushcm.applier.host import Host
from pushcm.applier.journal import Journal
from pushcm.applier.state import Lock, Refusal, state_folder
from pushcm.applier.steps import Steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pushcm.applier.wire import Wire


def run(request: dict[str, Any], facts: dict[str, Any], wire: Wire) -> dict[str, Any]:
    steps = _load_steps(request["payload"])
    folder = state_folder()
    if request["dry_run"]:
        journal = Journal(folder)
        return _walk(steps, facts, wire, journal, journal.last_run, planning=True)
    with Lock(folder, request["identity"]["user"]):
        journal = Journal(folder)
        previous = journal.last_run
        journal.begin(request["identity"])
        try:
            return _walk(steps, facts, wire, journal, previous, planning=False)
        finally:
            journal.close()


def _load_steps(payload: dict[str, Any]) -> Steps:
    try:
        return Steps(payload)
    except (ImportError, SyntaxError) as problem:
        raise Refusal("type-import", f"the host's Python cannot load a type: {problem}") from None


def _walk(
    steps: Steps,
    facts: dict[str, Any],
    wire: Wire,
    journal: Journal,
    previous: dict[str, Any] | None,
    *,
    planning: bool,
) -> dict[str, Any]:
    controller = Controller(wire, planning=planning)
    host = Host(
        facts,
        steps.resources(),
        types=steps.types,
        planning=planning,
        fetch_blob=controller.blob,
        journal=journal,
    )
    try:
        finished = Engine(steps, host, controller).run()
    finally:
        host.close()
    controller.finish()
    return {"finished": finished, "previous_run": previous, "journal_trouble": journal.trouble}
