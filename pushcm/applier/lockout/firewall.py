"""The kernel's own rules. A command may have loaded them from no file, or from one that is new."""

from __future__ import annotations

import re

from pushcm.applier import runner
from pushcm.applier.resource import Change, Failure
from pushcm.applier.text import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

#: iptables goes first: nft lists its rules too, but cannot load all of them.
_LISTINGS = {
    "iptables": ["iptables-save"],
    "ip6tables": ["ip6tables-save"],
    "nft": ["nft", "--stateless", "list", "ruleset"],
}
_SECONDS = 10


def snapshot() -> dict[str, str]:
    listings = ((tool, _listing(tool)) for tool in _LISTINGS)
    return {tool: rules for tool, rules in listings if rules is not None}


def restorations(saved: dict[str, str]) -> Iterator[Change]:
    """Each is to be made before the next is asked for."""
    for tool in _LISTINGS:
        present = _listing(tool)
        if tool in saved and present not in (None, saved[tool]):
            yield _reload(tool, saved[tool], present or "")


def _reload(tool: str, saved: str, present: str) -> Change:
    if tool == "nft":
        command, rules = ["nft", "--file", "-"], f"flush ruleset\n{saved}"
    else:
        command, rules = [f"{tool}-restore"], _emptied(present) + saved

    def load() -> None:
        runner.run(command, input=encode(rules), timeout=_SECONDS)

    return Change(tool, "as applied", "as before", load)


def _emptied(rules: str) -> str:
    """The same tables, open and empty: a restore leaves alone those that it is not given."""
    frame = re.findall(r"(?m)^(?:\*.*|COMMIT|:\S+ (?:ACCEPT|DROP).*)$", rules)
    return "".join(line.replace(" DROP", " ACCEPT") + "\n" for line in frame)


def _listing(tool: str) -> str | None:
    if not runner.which(_LISTINGS[tool][0]):
        return None
    try:
        listed = runner.run(_LISTINGS[tool], timeout=_SECONDS).output
    except Failure:
        return None
    # Comments hold the time, and counters move.
    return re.sub(r"(?m)^(:.*) \[\d+:\d+\]$", r"\1 [0:0]", re.sub(r"(?m)^#.*\n", "", listed))
