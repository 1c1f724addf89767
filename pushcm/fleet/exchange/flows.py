"""Where each exported resource goes."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from pushcm.catalog import Catalog
from pushcm.diagnostics import Location
from pushcm.fleet.compiling.finishes import rendered
from pushcm.fleet.fleet import Fleet
from pushcm.fleet.member import Member
from pushcm.site import Host


class Flow(NamedTuple):
    exporter: str
    ref: str
    location: Location | None
    collectors: list[str]


class Trade(NamedTuple):
    """One host's side: what it exports, and the exporter and reference of what it collects."""

    exports: list[tuple[str, Location | None]]
    collects: list[tuple[str, str]]


async def trace_exports(fleet: Fleet, hosts: list[Host]) -> tuple[list[Flow], list[Member[Trade]]]:
    """The flows from or to these hosts. Anyone may collect, so the whole inventory is compiled."""
    names = {host.name for host in hosts}
    finish = partial(rendered, render=_trade, show_secrets=fleet.options.show_secrets)
    members = await fleet.compile([*hosts, *fleet.others(hosts)], finish)
    trades = {member.name: member.product() for member in members if member.kept_product}
    collectors = defaultdict[tuple[str, str], list[str]](list)
    for name, trade in trades.items():
        for export in trade.collects:
            collectors[export].append(name)
    flows = (
        Flow(name, ref, location, collectors[name, ref])
        for name, trade in sorted(trades.items())
        for ref, location in trade.exports
    )
    return [
        flow for flow in flows if not names.isdisjoint([flow.exporter, *flow.collectors])
    ], members


def _trade(catalog: Catalog) -> Trade:
    own = {resource.ref for resource in catalog.exports}
    return Trade(
        [(resource.ref, resource.location) for resource in catalog.exports],
        [
            (resource.collected_from or catalog.name, resource.ref)
            for resource in catalog.resources
            if resource.collected_from or (resource.ref in own and not resource.exported)
        ],
    )
