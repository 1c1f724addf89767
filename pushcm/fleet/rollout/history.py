"""The applies and rollbacks that were run from this site's folder."""

from __future__ import annotations

import json
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pushcm.diagnostics import Diagnostic, error
from pushcm.fleet.results import HostResult, ResourceResult
from pushcm.fleet.rollout.records import result_from, result_record
from pushcm.fleet.store import RunRow, Store
from pushcm.secrecy import Redactor

if TYPE_CHECKING:
    from pushcm.fleet.fleet import Fleet
    from pushcm.fleet.sessions.session import RunIdentity

#: One host's result, compressed. A larger one is kept without its details.
RESULT_BYTES = 256 << 10
_UNFINISHED = Diagnostic(
    "unfinished", "the run ended, or is still going, with no word of this host"
)


class PastHosts(NamedTuple):
    run: RunRow
    hosts: list[HostResult]


class Recorder:
    """Notes each host as it ends, so that a run which is killed still says how far it got."""

    def __init__(self, fleet: Fleet, command: str, identity: RunIdentity, hosts: list[str]) -> None:
        self._fleet = fleet
        self._number = 0

        def begin() -> None:
            self._number = fleet.store.begin_run(command, identity.user, identity.commit, hosts)

        fleet.remember(begin)

    def note(self, result: HostResult, secrets_on_show: frozenset[str] = frozenset()) -> None:
        if self._fleet.options.show_secrets:
            result = _outline(result, Redactor(secrets_on_show), "the run showed secrets")
        packed = _packed(result)
        if len(packed) > RESULT_BYTES:
            packed = _packed(_outline(result, Redactor(()), "the result was too large"))
        store = self._fleet.store
        self._fleet.remember(
            lambda: store.end_host(self._number, result.name, result.status, packed)
        )


def past_run(store: Store, run: RunRow, host: str | None) -> PastHosts:
    hosts = [
        result_from(name, json.loads(zlib.decompress(packed)))
        if packed
        else HostResult(name, error=_UNFINISHED)
        for name, packed in store.results(run.number, host)
    ]
    return PastHosts(run, hosts)


def numbered_run(store: Store, number: int, host: str | None) -> PastHosts:
    for run in store.runs(host):
        if run.number == number:
            return past_run(store, run, host)
    message = f"the history has no run {number}" + (f" on {host}" if host else "")
    raise error("no-such-run", message, hint="pushcm history lists the runs")


def _packed(result: HostResult) -> bytes:
    return zlib.compress(json.dumps(result_record(result)).encode(), 1)


def _outline(result: HostResult, redactor: Redactor, reason: str) -> HostResult:
    """What happened to each resource, with no value, diff or message."""
    resources = [ResourceResult(redactor.text(each.ref), each.status) for each in result.resources]
    problem = result.error and Diagnostic(result.error.code, result.error.code)
    warning = Diagnostic("details-not-kept", f"the history has no details, as {reason}")
    return replace(result, resources=resources, error=problem, warnings=[warning])
