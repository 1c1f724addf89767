"""`rollback`."""

from typing import TYPE_CHECKING, Annotated

from pushcm.cli.options import (
    ConnectOptions,
    SiteOptions,
    Targets,
    option,
    site_and_options,
)
from pushcm.cli.push import ReportOptions

if TYPE_CHECKING:
    from pushcm.fleet.fleet import Fleet


def rollback(
    targets: Targets,
    site: SiteOptions,
    connecting: ConnectOptions,
    reporting: ReportOptions,
    dry_run: Annotated[bool, option("--dry-run", None, "Only show what it would do.")] = False,
) -> None:
    """Undo the file changes of each host's last run that made any, and repeat its refreshes.

    Example: pushcm rollback web --dry-run
    """
    from pushcm.cli.reviews import print_results
    from pushcm.cli.running import run_on_fleet
    from pushcm.fleet.results import exit_status
    from pushcm.fleet.rollout.rollback import roll_back
    from pushcm.report.groups import group_equal
    from pushcm.report.wording import host_list

    async def work(fleet: "Fleet") -> int:
        outcomes = await roll_back(fleet, fleet.select(targets), dry_run=dry_run)
        results = [result for result, _ in outcomes]
        fleet.progress.clear()
        undone = ((result.name, run) for result, run in outcomes if run)
        for same in group_equal(undone, lambda run: run.id):
            fleet.progress.announce(
                f"{host_list(same.hosts)}: the last run that changed files was {same.item}"
            )
        subject = "Plan of a rollback of" if dry_run else "Rollback of"
        print_results(results, reporting.format, dry_run=dry_run, subject=subject)
        return exit_status(results, detailed=reporting.detailed_exitcodes)

    run_on_fleet(*site_and_options(site, connecting), work)
