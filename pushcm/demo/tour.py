"""The demo itself: real pushcm commands, run on a copy of the sample site."""

from __future__ import annotations

import asyncio
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from pushcm.demo.hosts import serve_hosts
from pushcm.site import load_site

STEPS = (
    ("A dry run shows what would change, and changes nothing.", "plan all"),
    ("An apply makes those changes.", "apply all --yes"),
    ("A second apply finds nothing left to do.", "apply all --yes"),
)


async def run_tour(scratch: Path, introduce: Callable[[str, str], None]) -> int:
    """Runs each step, after passing its story and command to `introduce`. Gives an exit status."""
    site = scratch / "site"
    names = copy_sample_site(site, homes=scratch)
    async with serve_hosts(names, scratch) as ssh_config:
        for story, command in STEPS:
            introduce(story, f"pushcm {command}")
            options = ["--site", str(site), "--ssh-config", str(ssh_config)]
            step = await asyncio.create_subprocess_exec(
                sys.executable, "-m", "pushcm", *command.split(), *options, cwd=scratch
            )
            if status := await step.wait():
                return status
    return 0


def copy_sample_site(site: Path, homes: Path) -> list[str]:
    """Copies the site, confines each host to `homes/NAME`, and returns the hosts' names."""
    for part in ("inventory", "modules"):
        shutil.copytree(_sample_site() / part, site / part)
    names = list(load_site(site).inventory.hosts)
    confined = {name: {"vars": {"prefix": str(homes / name)}} for name in names}
    (site / "inventory" / "demo.yaml").write_text(json.dumps({"hosts": confined}))
    return names


def _sample_site() -> Path:
    """A wheel carries a copy of the site. In a checkout it is the repository's root."""
    here = Path(__file__).parent
    return here / "site" if (here / "site").is_dir() else here.parent.parent
