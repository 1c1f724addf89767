"""`init`: starts a site."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from pushcm.cli.options import option


def init(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Default: the current folder.")
    ] = None,
    site: Annotated[Path | None, option("--site", "DIR", "The same as DIR.")] = None,
) -> None:
    """Start a site. In a Puppet control repo, draft the inventory from the node definitions.

    Example: pushcm init my-site
    """
    from pushcm.report.terminal import Line, Styled, show
    from pushcm.site.starter import start_site

    created, steps = start_site(folder or site or Path())
    lines: list[Line] = [[Styled("created ", "green"), os.path.relpath(path)] for path in created]
    lines = lines or [["This site has an inventory already, so nothing was created."]]
    lines += [[], [Styled("Left to do:", "bold")]]
    lines += [[f"  {number}. {step}"] for number, step in enumerate(steps, 1)]
    show(lines, sys.stdout)
