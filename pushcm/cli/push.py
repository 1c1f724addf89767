"""`plan` and `apply`."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pushcm.cli.options import (
    CompileOptions,
    ConnectOptions,
    OptionGroup,
    PageFormat,
    PageFormatOption,
    SiteOptions,
    Targets,
    option,
    run_options,
)

if TYPE_CHECKING:
    from pushcm.fleet.fleet import Fleet
    from pushcm.fleet.results import HostResult


@dataclass
class SelectOptions(OptionGroup):
    tags: Annotated[
        list[str] | None, option("--tags", "A,B", "Only resources that have one of these tags.")
    ] = None
    skip_tags: Annotated[
        list[str] | None, option("--skip-tags", "A,B", "No resources that have one of these tags.")
    ] = None
    only: Annotated[
        list[str] | None,
        option("--only", "REF", "Only this resource or class, with what it needs."),
    ] = None

    def __post_init__(self) -> None:
        self.only = self.only or []
        self.tags, self.skip_tags = (
            [tag.strip() for given in lists or () for tag in given.split(",") if tag.strip()]
            for lists in (self.tags, self.skip_tags)
        )


@dataclass
class ReportOptions(OptionGroup):
    format: PageFormatOption = PageFormat.TEXT
    detailed_exitcodes: Annotated[
        bool,
        option("--detailed-exitcodes", None, "Exit 2 for changes, 4 for failures, 6 for both."),
    ] = False


def plan(
    targets: Targets,
    site: SiteOptions,
    compiling: CompileOptions,
    selecting: SelectOptions,
    connecting: ConnectOptions,
    reporting: ReportOptions,
) -> None:
    """Show what an apply would change, with diffs. It changes nothing.

    Example: pushcm plan web
    """
    from pushcm.cli.running import run_on_fleet
    from pushcm.fleet.push import Push

    async def work(fleet: "Fleet") -> int:
        push = await Push.prepare(fleet, fleet.select(targets))
        return _report(fleet, await push.plan(), reporting, dry_run=True)

    run_on_fleet(site.load(), run_options(site, compiling, selecting, connecting), work)


def apply(
    targets: Targets,
    site: SiteOptions,
    compiling: CompileOptions,
    selecting: SelectOptions,
    connecting: ConnectOptions,
    reporting: ReportOptions,
    yes: Annotated[bool, option("--yes", None, "Do not show the plan and ask first.")] = False,
) -> None:
    """Change the hosts to match their catalogs.

    Example: pushcm apply db1 --sudo --execute 'package { "tmux": ensure => installed }'
    """
    from pushcm.cli.running import run_on_fleet
    from pushcm.fleet.push import Push

    async def work(fleet: "Fleet") -> int:
        push = await Push.prepare(fleet, fleet.select(targets))
        return _report(fleet, await push.apply(), reporting, dry_run=False)

    run_on_fleet(site.load(), run_options(site, compiling, selecting, connecting), work)


def _report(fleet: "Fleet", hosts: "list[HostResult]", how: ReportOptions, *, dry_run: bool) -> int:
    from pushcm.cli.reviews import print_review
    from pushcm.fleet.results import exit_status
    from pushcm.report.json import write_results
    from pushcm.report.review import review_of

    fleet.progress.clear()
    if how.format is PageFormat.JSON:
        write_results(hosts, sys.stdout)
    print_review(review_of(hosts, dry_run=dry_run), how.format)
    return exit_status(hosts, detailed=how.detailed_exitcodes)
