"""Results and diagnostics as plain JSON values, for the history and for saved plans."""

from __future__ import annotations

from pushcm.catalog import Data
from pushcm.diagnostics import Diagnostic, Location, Note
from pushcm.fleet.results import Change, HostResult, ResourceResult


def result_record(result: HostResult) -> dict[str, Data]:
    return {
        "resources": [_resource_record(resource) for resource in result.resources],
        "warnings": [diagnostic_record(warning) for warning in result.warnings],
        "error": result.error and diagnostic_record(result.error),
        "unreachable": result.unreachable,
        "skipped": result.skipped,
        "identity": result.identity,
    }


def result_from(name: str, record: dict[str, Data]) -> HostResult:
    return HostResult(
        name,
        [_resource_from(each) for each in record["resources"]],
        [diagnostic_from_record(each) for each in record["warnings"]],
        record["error"] and diagnostic_from_record(record["error"]),
        record["unreachable"],
        record["skipped"],
        record["identity"],
    )


def diagnostic_record(problem: Diagnostic) -> list[Data]:
    """Without the line of source, which may spell out a secret."""
    return [problem.code, problem.message, problem.location, problem.hint, problem.notes]


def diagnostic_from_record(record: list[Data]) -> Diagnostic:
    code, message, location, hint, notes = record
    read = tuple(Note(text, location_from(place)) for text, place in notes)
    # An empty excerpt keeps today's file from being quoted for what was there then.
    return Diagnostic(code, message, location_from(location), hint, read, excerpt="")


def location_from(record: list[Data] | None) -> Location | None:
    return Location(*record) if record else None


def _resource_record(resource: ResourceResult) -> Data:
    if resource.status == "unchanged" and not resource.message:
        return resource.ref
    shown = resource.changes, resource.diff, resource.message, resource.location
    return [resource.ref, resource.status, *shown]


def _resource_from(record: Data) -> ResourceResult:
    if isinstance(record, str):
        return ResourceResult(record, "unchanged")
    ref, status, changes, diff, message, location = record
    made = tuple(Change(*change) for change in changes)
    return ResourceResult(ref, status, made, diff, message, location_from(location))
