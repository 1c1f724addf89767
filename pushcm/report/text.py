"""A plan or an apply, laid out for a person."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from pushcm.catalog import Data
from pushcm.diagnostics import Diagnostic
from pushcm.fleet.results import Change, HostResult, ResourceResult
from pushcm.report.groups import (
    Identities,
    group_changes,
    group_equal,
    group_problems,
    identities,
)
from pushcm.report.terminal import Line, Styled, counted, indented
from pushcm.site import fold_names

STATUS_STYLES = {
    "changed": "yellow",
    "uncertain": "magenta",
    "failed": "red",
    "unreachable": "red",
    "skipped": "cyan",
    "unchanged": "green",
}
MARKS = {"changed": "~", "uncertain": "?", "failed": "!", "skipped": "-", "unchanged": "="}
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
#: A wider list of hosts overflows its column, and does not push all the others' counts aside.
HOST_COLUMN = 32


def change_lines(hosts: list[HostResult]) -> Iterator[Line]:
    for section in group_changes(hosts):
        yield [Styled(host_list(section.hosts), "bold")]
        for resource in section.item:
            yield from _resource_lines(resource)
        yield []


def problem_lines(
    kind: str, problems: Iterable[tuple[str, Diagnostic]], known_as: Identities | None = None
) -> Iterator[Line]:
    """`kind` is "error" or "warning". A warning shows its code, by which it can be silenced."""
    for problem in group_problems(problems, known_as or {}):
        if kind == "error":
            label = Styled("error", "bold red")
        else:
            label = Styled(f"{kind}[{problem.item.code}]", "bold yellow")
        yield [label, " on ", Styled(host_list(problem.hosts), "bold")]
        yield from indented(problem.item.render(), 2)
        yield []


def warning_lines(hosts: list[HostResult]) -> Iterator[Line]:
    warnings = ((host.name, warning) for host in hosts for warning in host.warnings)
    return problem_lines("warning", warnings, identities(hosts))


def error_lines(hosts: list[HostResult]) -> Iterator[Line]:
    errors = ((host.name, host.error) for host in hosts if host.error)
    return problem_lines("error", errors, identities(hosts))


def summary_lines(hosts: list[HostResult], *, dry_run: bool) -> Iterator[Line]:
    outcomes = ((host.name, (host.status, resource_counts(host))) for host in hosts)
    rows = [(fold_names(group.hosts), *group.item) for group in group_equal(outcomes, tuple)]
    width = min(HOST_COLUMN, max((len(names) for names, _, _ in rows), default=0))
    for names, status, counts in rows:
        word = status_word(status, dry_run=dry_run)
        shown = Styled(f"{word:12}" if counts else word, STATUS_STYLES[status])
        yield [f"{names:{width}}  ", shown, counts and f"  {counts}"]
    yield [Styled(closing_line(hosts, dry_run=dry_run), "bold")]


def closing_line(hosts: list[HostResult], *, dry_run: bool) -> str:
    tally = Counter(host.status for host in hosts)
    parts = ", ".join(
        f"{number} {status_word(status, dry_run=dry_run)}"
        for status, number in sorted(tally.items())
    )
    return f"{'Plan for' if dry_run else 'Apply to'} {counted(len(hosts), 'host')}: {parts}."


def status_word(status: str, *, dry_run: bool) -> str:
    return "would change" if dry_run and status == "changed" else status


def resource_counts(host: HostResult) -> str:
    tally = Counter[str](resource.status for resource in host.resources)
    counts = ", ".join(f"{tally[status]} {status}" for status in MARKS if tally[status])
    return host.skipped or counts


def host_list(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{fold_names(names)} ({len(names)} hosts)"


def describe_change(change: Change) -> str:
    if change.property == "refresh":
        return f"refresh: {brief(change.after)}" if isinstance(change.after, str) else "refresh"
    return f"{change.property}: {brief(change.before)} -> {brief(change.after)}"


def brief(value: Data) -> str:
    """A value on one line."""
    if isinstance(value, str) and value and "\n" not in value:
        return value
    return "(none)" if value is None else json.dumps(value, ensure_ascii=False)


def diff_lines(diff: str, depth: int) -> Iterator[Line]:
    for line in diff_body(diff):
        yield [" " * depth, Styled(line, DIFF_STYLES.get(line[:1], "dim"))]


def diff_body(diff: str) -> list[str]:
    """The lines of a diff without the two that name the file, as the heading above it does."""
    lines = diff.removesuffix("\n").split("\n")
    return lines[2:] if diff.startswith("--- ") else lines


def _resource_lines(resource: ResourceResult) -> Iterator[Line]:
    heading = f"  {MARKS[resource.status]} {brief(resource.ref)}"
    line: Line = [Styled(heading, STATUS_STYLES[resource.status])]
    if resource.status not in ("changed", "unchanged"):
        line.append(f" {resource.status}")
    if resource.status == "failed" and resource.location:
        line.append(Styled(f" ({resource.location})", "dim"))
    changes = [describe_change(change) for change in resource.changes]
    if len(changes) == 1:
        line.append(f"  {changes.pop()}")
    yield line
    yield from ([f"      {change}"] for change in changes)
    if resource.message:
        yield from indented(resource.message, 6)
    if resource.diff:
        yield from diff_lines(resource.diff, 6)
