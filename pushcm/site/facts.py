"""Facts from files, for compiling without a connection."""

from __future__ import annotations

import os
from pathlib import Path

from pushcm.catalog import Data
from pushcm.diagnostics import Location, error
from pushcm.site.documents import parse_json, parse_yaml, read_text


class OfflineFacts:
    """One JSON or YAML file for every host, or a folder of `HOST.json` or `HOST.yaml`."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.abspath(path))
        self._shared = None if os.path.isdir(self.path) else _read(self.path)

    def get(self, name: str) -> dict[str, Data] | None:
        """A host's facts, or None if the folder has no file for it."""
        if self._shared is not None:
            return dict(self._shared)
        files = (self.path / f"{name}{suffix}" for suffix in (".json", ".yaml", ".yml"))
        return next((_read(file) for file in files if os.path.lexists(file)), None)


def _read(path: Path) -> dict[str, Data]:
    text, file = read_text(path), str(path)
    facts = parse_json(text, file) if path.suffix == ".json" else parse_yaml(text, file).value
    # `puppet facts find` and a Puppet server's cache wrap the facts.
    if isinstance(facts, dict) and "name" in facts and isinstance(facts.get("values"), dict):
        facts = facts["values"]
    if not isinstance(facts, dict) or not all(isinstance(name, str) for name in facts):
        raise error("invalid-facts", "facts must be a mapping of names to values", Location(file))
    return facts
