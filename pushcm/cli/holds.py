"""`hold` and `release`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

from pushcm.cli.options import (
    ConnectOptions,
    Format,
    FormatOption,
    PageFormat,
    SiteOptions,
    Targets,
    option,
    site_and_options,
)
from pushcm.diagnostics import error

if TYPE_CHECKING:
    from pushcm.fleet.fleet import Fleet
    from pushcm.fleet.results import HostResult


def hold(
    targets: Targets,
    reason: Annotated[str, option("--reason", "TEXT", "What everyone's applies will say.")],
    site: SiteOptions,
    connecting: ConnectOptions,
    format: FormatOption = Format.TEXT,
) -> None:
    """Make everyone's applies skip these hosts, until they are released.

    Example: pushcm hold db1 --reason 'restoring a backup'
    """
    from pushcm.fleet.rollout import holds

    if not (line := " ".join(reason.split())):
        raise error("invalid-option", "--reason is empty", hint="say why, for your colleagues")
    _run(
        "Hold on",
        lambda fleet: holds.hold(fleet, fleet.select(targets), line),
        site,
        connecting,
        format,
    )


def release(
    targets: Targets,
    site: SiteOptions,
    connecting: ConnectOptions,
    format: FormatOption = Format.TEXT,
) -> None:
    """Let applies reach these hosts again.

    Example: pushcm release db1
    """
    from pushcm.fleet.rollout import holds

    _run(
        "Release of",
        lambda fleet: holds.release(fleet, fleet.select(targets)),
        site,
        connecting,
        format,
    )


def _run(
    subject: str,
    act: "Callable[[Fleet], Awaitable[list[HostResult]]]",
    site: SiteOptions,
    connecting: ConnectOptions,
    format: Format,
) -> None:
    from pushcm.cli.reviews import print_results
    from pushcm.cli.running import run_on_fleet
    from pushcm.fleet.results import exit_status

    async def work(fleet: "Fleet") -> int:
        results = await act(fleet)
        fleet.progress.clear()
        print_results(results, PageFormat(format), dry_run=False, subject=subject)
        return exit_status(results, detailed=False)

    run_on_fleet(*site_and_options(site, connecting), work)
