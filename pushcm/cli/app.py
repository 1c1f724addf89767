"""The table of commands, and what all of them do with an error."""

import functools
import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from pushcm.cli import catalogs, changes, demo, graph, hosts, init, modules, push, questions
from pushcm.cli.options import with_groups_expanded
from pushcm.diagnostics import PushcmError
from pushcm.version import VERSION

COMMANDS: dict[str, Callable[..., None]] = {
    "plan": push.plan,
    "apply": push.apply,
    "diff": changes.diff,
    "check": changes.check,
    "explain": questions.explain,
    "lookup": questions.lookup,
    "graph": graph.graph,
    "query": questions.query,
    "compile": catalogs.compile_catalogs,
    "exports": catalogs.exports,
    "facts": hosts.facts,
    "inventory": hosts.inventory,
    "init": init.init,
    "modules": modules.modules,
    "demo": demo.demo,
}


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = build_app()(sys.argv[1:] or ["--help"], "pushcm", standalone_mode=False)
    except typer.TyperException as misuse:
        # typer would exit with 2, which under --detailed-exitcodes means that changes were made.
        print(f"error: {misuse.format_message()}\n  hint: try --help", file=sys.stderr)
        status = 1
    except typer.Abort:
        status = 1
    sys.exit(status)


def build_app() -> typer.Typer:
    app = typer.Typer(
        rich_markup_mode=None,  # Importing rich would double the time that --help takes.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_pushcm)
    for name, command in COMMANDS.items():
        app.command(name)(_reporting_errors(with_groups_expanded(command)))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"pushcm {VERSION}")
        raise typer.Exit


def _pushcm(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version)
    ] = False,
) -> None:
    """Run Puppet code on hosts that have only sshd and Python.

    To see it work on throwaway hosts: pushcm demo

    Example: pushcm plan all
    """


def _reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(**values: Any) -> None:
        try:
            command(**values)
        except PushcmError as failure:
            from pushcm.report.json import write_failure
            from pushcm.report.terminal import Styled, show

            if values.get("format") == "json":
                write_failure(failure.diagnostic, sys.stdout)
            show([[Styled("error", "bold red"), f": {failure}"]], sys.stderr)
            raise typer.Exit(1) from None

    return guarded
