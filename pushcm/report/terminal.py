"""The one door to the user's screen. Whatever passes it is escaped, and coloured only if wanted."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TextIO, TypeAlias

from pushcm.diagnostics import printable

if TYPE_CHECKING:
    from rich.console import Console


class Styled(NamedTuple):
    text: str
    #: One of rich's styles, such as "bold red".
    style: str


Line: TypeAlias = Sequence[str | Styled]


def is_fancy(stream: TextIO) -> bool:
    """Whether the stream takes colour and cursor movement."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def console_on(stream: TextIO) -> Console:
    from rich.console import Console

    return Console(file=stream, markup=False, highlight=False, emoji=False)


def show(lines: Iterable[Line], stream: TextIO) -> None:
    if is_fancy(stream):
        _show_in_colour(lines, stream)
    else:
        stream.writelines(f"{plain(line)}\n" for line in lines)
    stream.flush()


def plain(line: Line) -> str:
    return printable("".join(part if isinstance(part, str) else part.text for part in line))


def indented(text: str, depth: int, style: str = "") -> list[Line]:
    """Indents every line, so that a host's text cannot pass for a heading of the report."""
    return [[" " * depth, Styled(line, style)] for line in text.removesuffix("\n").split("\n")]


def _show_in_colour(lines: Iterable[Line], stream: TextIO) -> None:
    from rich.text import Text

    console = console_on(stream)
    for line in lines:
        parts = (Styled(part, "") if isinstance(part, str) else part for part in line)
        text = Text.assemble(*((printable(part.text), part.style) for part in parts))
        console.print(text, soft_wrap=True)
