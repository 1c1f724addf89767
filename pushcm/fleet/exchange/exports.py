"""Exported resources as a fixed point: hosts are compiled again until their answers hold still."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeAlias

from pushcm.diagnostics import Diagnostic, Note
from pushcm.fleet.exchange.questions import Answer, Question
from pushcm.fleet.exchange.snapshot import Snapshot, reads_catalogs
from pushcm.fleet.member import Member
from pushcm.site import fold_names

#: A round carries an export one host further, and real chains are two or three hosts long.
MAX_ROUNDS = 12
REASONS_SHOWN = 5

#: Takes a host, the answers to its questions, and whether to keep its whole catalog for queries.
Recompile: TypeAlias = Callable[[Member[Any], Mapping[Question, Answer], bool], Awaitable[None]]


async def settle(
    members: Sequence[Member[Any]], exporters: Sequence[Member[Any]], recompile: Recompile
) -> None:
    """Recompiles in rounds. Each reads only the one before, so no order of hosts is favoured.

    A host that fails keeps its earlier exports meanwhile: it may only lack an answer, and taking
    them away could undo the very collision that failed it, round after round.
    """
    keep_catalogs = False
    for rounds_left in range(MAX_ROUNDS, -1, -1):
        snapshot = Snapshot(exporters)
        keep_catalogs = keep_catalogs or reads_catalogs(q for host in members for q in host.asked)
        outdated = [
            member
            for member in members
            if snapshot.outdates(member)
            or (keep_catalogs and member.exports_known and not member.kept_resources)
        ]
        if not outdated:
            return
        if not rounds_left:
            _fail_unsettled(members, outdated)
            return
        answers = [{asked: snapshot.answer(asked) for asked in host.asked} for host in outdated]
        await asyncio.gather(*map(recompile, outdated, answers, repeat(keep_catalogs)))


def report_gaps(
    collectors: Sequence[Member[Any]], exporters: Sequence[Member[Any]], *, allowed: bool
) -> None:
    """Fails each collector, or warns it, if some host's exports are unknown."""
    unknown = [member for member in exporters if not member.exports_known]
    if not unknown:
        return
    gap = _gap(unknown)
    for collector in collectors:
        if collector.compile_error:
            # Its own error may be no more than the effect of a missing answer.
            if any(other.error != collector.compile_error for other in unknown):
                notes = (*collector.compile_error.notes, Note(gap.message))
                collector.compile_error = collector.compile_error._replace(notes=notes)
        elif allowed:
            collector.remarks.append(gap._replace(message=f"{gap.message}, and were left out"))
        else:
            hint = "mend those hosts, remove them from the inventory, or --allow-missing-exports"
            collector.compile_error = gap._replace(hint=hint)


def _gap(unknown: Sequence[Member[Any]]) -> Diagnostic:
    reasons = [
        Note(f"{member.name}: {member.error.message}", member.error.location)
        for member in unknown[:REASONS_SHOWN]
        if member.error
    ]
    names = fold_names(member.name for member in unknown)
    return Diagnostic("missing-exports", f"the exports of {names} are unknown", notes=(*reasons,))


def _fail_unsettled(members: Sequence[Member[Any]], unsettled: Sequence[Member[Any]]) -> None:
    names = fold_names(member.name for member in unsettled)
    problem = Diagnostic(
        "unsettled-exports",
        f"exports have not settled after {MAX_ROUNDS} rounds: what {names} collect still changes",
        hint="look for an export that depends on a collection of itself",
    )
    for member in members:
        if member.collects:
            member.compile_error = problem
