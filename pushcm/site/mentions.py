"""Whether a site's code or data spells out a name, found without parsing any of it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pushcm.site.folder import Site

_SUFFIXES = (".pp", ".epp", ".erb", ".j2", ".rb", ".py", ".yaml", ".yml", ".eyaml", ".json")
#: Parts of a module that no compile reads.
_UNREAD = ("spec", "examples", "tasks", "plans", "lib/facter", "lib/puppet/provider")


def mentions_any(site: Site, names: Iterable[str]) -> bool:
    pattern = re.compile("|".join(map(re.escape, names)).encode())
    for file in _files(site):
        with suppress(OSError), open(file, "rb") as stream:
            if pattern.search(stream.read()):
                return True
    return False


def _files(site: Site) -> Iterator[str | Path]:
    yield from site.manifests
    yield from filter(None, [site.settings.hiera_config])
    modules = set(map(str, site.modules.values()))
    skipped = modules | {f"{module}/{part}" for module in modules for part in _UNREAD}
    for top in [str(site.root), *modules]:
        for folder, below, names in os.walk(top):
            below[:] = [
                name for name in below if name[0] != "." and f"{folder}/{name}" not in skipped
            ]
            paths = (f"{folder}/{name}" for name in names if name.endswith(_SUFFIXES))
            yield from filter(os.path.isfile, paths)
