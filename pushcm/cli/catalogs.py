"""`compile` and `exports`: what the site says, without changing a host."""

import sys
from functools import partial
from typing import TYPE_CHECKING

from pushcm.cli.options import (
    CompileOptions,
    ConnectOptions,
    Format,
    FormatOption,
    ScaleOptions,
    SiteOptions,
    Targets,
    run_options,
)

if TYPE_CHECKING:
    from pushcm.fleet.fleet import Fleet


def compile_catalogs(
    targets: Targets,
    site: SiteOptions,
    compiling: CompileOptions,
    connecting: ConnectOptions,
    scaling: ScaleOptions,
    format: FormatOption = Format.TEXT,
) -> None:
    """Print each host's catalog. It connects only to hosts for which it has no facts.

    Example: pushcm compile web1 --format json
    """
    from pushcm.cli.running import report_problems, run_on_fleet
    from pushcm.fleet.compiling.finishes import rendered
    from pushcm.report import catalogs, json
    from pushcm.report.terminal import show

    async def work(fleet: "Fleet") -> int:
        render = json.catalog_json if format is Format.JSON else catalogs.catalog_text
        finish = partial(rendered, render=render, show_secrets=compiling.show_secrets)
        members = await fleet.compile(fleet.select(targets), finish)
        fleet.progress.clear()
        if format is Format.JSON:
            json.write_products(members, fleet.site.settings.silence, sys.stdout)
        else:
            show(([member.product()] for member in members if not member.error), sys.stdout)
        return report_problems(fleet, members)

    run_on_fleet(site.load(), run_options(site, compiling, connecting, scaling), work)


def exports(
    *,
    targets: Targets = "all",
    site: SiteOptions,
    compiling: CompileOptions,
    connecting: ConnectOptions,
    format: FormatOption = Format.TEXT,
) -> None:
    """Show who exports what, who collects it, and what nobody collects.

    Example: pushcm exports web
    """
    from pushcm.cli.running import report_problems, run_on_fleet
    from pushcm.fleet.exchange.flows import trace_exports
    from pushcm.report.flows import flow_lines, write_flows
    from pushcm.report.terminal import show

    async def work(fleet: "Fleet") -> int:
        hosts = fleet.select(targets)
        flows, members = await trace_exports(fleet, hosts)
        fleet.progress.clear()
        if format is Format.JSON:
            write_flows(flows, members, [host.name for host in hosts], sys.stdout)
        else:
            show(flow_lines(flows), sys.stdout)
        return report_problems(fleet, members)

    run_on_fleet(site.load(), run_options(site, compiling, connecting), work)
