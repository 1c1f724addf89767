"""How catalogs differ, as JSON. The other formats are those of any review."""

from __future__ import annotations

from typing import TextIO

from pushcm.catalog import Data
from pushcm.fleet.results import HostResult
from pushcm.insight.comparison import APPLIED_AFTER
from pushcm.report.json import encode, result_document, write_hosts


def write_diffs(hosts: list[HostResult], stream: TextIO) -> None:
    write_hosts(((host.name, encode(_document(host))) for host in hosts), stream)


def _document(host: HostResult) -> Data:
    document = result_document(host)
    lists: dict[str, list[Data]] = {"added": [], "removed": [], "changed": [], "reordered": []}
    for resource in document.pop("resources"):
        status = resource.pop("status")
        only_moved = [change["property"] for change in resource["changes"]] == [APPLIED_AFTER]
        lists["reordered" if only_moved else status].append(resource)
    return document | lists
