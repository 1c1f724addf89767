"""What the shell offers for TARGETS. It reads the inventory's files, and runs no ENC."""

from pathlib import Path

import typer

from pushcm.diagnostics import PushcmError


def complete_targets(context: typer.Context, incomplete: str) -> list[str]:
    """Completes the last term of a list such as `web,!web1`."""
    from pushcm.site import load_site

    folder = context.params.get("site")
    try:
        inventory = load_site(Path(folder) if folder else None).inventory
    except PushcmError:
        return []
    term = incomplete.rpartition(",")[2].removeprefix("!")
    earlier = incomplete.removesuffix(term)
    names = dict.fromkeys(["all", *inventory.groups, *inventory.hosts, *inventory.aliases])
    return [earlier + name for name in names if name.startswith(term)]
