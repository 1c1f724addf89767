"""`graph`."""

import json
import sys
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from pushcm.cli.completion import complete_targets
from pushcm.cli.offline import UnusedConnectOptions, offline_options
from pushcm.cli.options import CompileOptions, SiteOptions, option
from pushcm.diagnostics import error

if TYPE_CHECKING:
    from pushcm.fleet.fleet import Fleet
    from pushcm.insight.graphs import Picture


class PictureFormat(StrEnum):
    DOT = "dot"
    SVG = "svg"
    TEXT = "text"
    JSON = "json"


def graph(
    *,
    targets: Annotated[
        str | None,
        typer.Argument(
            metavar="[HOST]", help="With --exports, any TARGETS.", autocompletion=complete_targets
        ),
    ] = None,
    exports: Annotated[
        bool, option("--exports", None, "Draw the flow of exports between groups of hosts.")
    ] = False,
    expand: Annotated[
        list[str] | None, option("--expand", "CLASS", "Draw each resource of this class.")
    ] = None,
    resources: Annotated[bool, option("--resources", None, "Draw every resource.")] = False,
    site: SiteOptions,
    compiling: CompileOptions,
    unused: UnusedConnectOptions,
    format: Annotated[
        PictureFormat, option("--format", None, "svg needs Graphviz.")
    ] = PictureFormat.DOT,
) -> None:
    """Draw the order of a host's classes, or the flow of exports.

    Example: pushcm graph web1 --format svg > web1.svg
    """
    from pushcm.cli.running import report_problems, run_on_fleet
    from pushcm.fleet.exchange.flows import trace_exports
    from pushcm.insight.graphs import exports_picture, order_picture
    from pushcm.report.json import write_documents
    from pushcm.report.pictures import picture_document

    async def draw_exports(fleet: "Fleet") -> int:
        flows, members = await trace_exports(fleet, fleet.select(targets or "all"))
        fleet.progress.clear()
        _print(exports_picture(flows, fleet.site.inventory), format)
        return report_problems(fleet, members)

    async def draw_order(fleet: "Fleet") -> int:
        hosts = fleet.select(targets) if targets else []
        if len(hosts) != 1:
            hint = f"such as {hosts[0].name}" if hosts else None
            raise error("one-host", "graph needs one host, or --exports", hint=hint)
        classes = None if resources else expand or []
        draw = partial(order_picture, expand=classes, show_secrets=compiling.show_secrets)
        members = await fleet.compile(hosts, draw)
        fleet.progress.clear()
        if format is PictureFormat.JSON:
            write_documents(members, fleet.site.settings.silence, sys.stdout, picture_document)
        elif not members[0].error:
            _print(members[0].product(), format)
        return report_problems(fleet, members)

    options = offline_options(site, compiling, unused)
    run_on_fleet(site.load(), options, draw_exports if exports else draw_order)


def _print(picture: "Picture", format: PictureFormat) -> None:
    from pushcm.report import pictures
    from pushcm.report.terminal import show

    match format:
        case PictureFormat.DOT:
            sys.stdout.buffer.write(pictures.dot_text(picture).encode())
        case PictureFormat.SVG:
            sys.stdout.buffer.write(pictures.svg_bytes(picture))
        case PictureFormat.TEXT:
            show(pictures.picture_lines(picture), sys.stdout)
        case PictureFormat.JSON:
            print(json.dumps(pictures.picture_document(picture)))
