"""`inventory` and `facts`: what is known of each host."""

import sys
from typing import TYPE_CHECKING

from pushcm.cli.options import (
    ConnectOptions,
    Format,
    FormatOption,
    SiteOptions,
    Targets,
    run_options,
    site_and_options,
)

if TYPE_CHECKING:
    from pushcm.fleet.fleet import Fleet
    from pushcm.fleet.member import Member


def inventory(
    *, targets: Targets = "all", site: SiteOptions, format: FormatOption = Format.TEXT
) -> None:
    """List hosts with their groups, classes and variables, the ENC's included.

    Example: pushcm inventory 'web,!web1'
    """
    from pushcm.cli.running import run_on_fleet

    async def work(fleet: "Fleet") -> int:
        return _print(fleet, await fleet.describe(fleet.select(targets)), format)

    run_on_fleet(site.load(), run_options(site), work)


def facts(
    targets: Targets,
    site: SiteOptions,
    connecting: ConnectOptions,
    format: FormatOption = Format.TEXT,
) -> None:
    """Gather and print facts, and keep them for later compiles.

    Example: pushcm facts web1
    """
    from pushcm.cli.running import run_on_fleet

    async def work(fleet: "Fleet") -> int:
        return _print(fleet, await fleet.facts(fleet.select(targets)), format)

    run_on_fleet(*site_and_options(site, connecting), work)


def _print(fleet: "Fleet", members: "list[Member[dict[str, object]]]", format: Format) -> int:
    from pushcm.cli.running import report_problems
    from pushcm.report.json import write_documents
    from pushcm.report.terminal import show
    from pushcm.report.trees import host_trees

    fleet.progress.clear()
    if format is Format.JSON:
        write_documents(members, fleet.site.settings.silence, sys.stdout)
    else:
        show(host_trees(members), sys.stdout)
    return report_problems(fleet, members)
