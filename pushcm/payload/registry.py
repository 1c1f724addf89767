"""Finds the Python behind a type's name: in a module, or else built in."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pushcm.applier import resources
from pushcm.applier.resource import Invalid, Resource
from pushcm.diagnostics import Location, error


class FoundType(NamedTuple):
    definition: type[Resource]
    #: Its dotted name on the host.
    module: str
    #: Its file, if a Puppet module supplies it.
    plugin: Path | None = None


class TypeRegistry:
    def __init__(self, modules: Mapping[str, Path]) -> None:
        self._modules = modules
        self._plugins = python_files(modules, resources.MODULE_TYPES_FOLDER)
        #: Those that have been asked for and found, which are what a host is sent.
        self.used: dict[str, FoundType] = {}

    def find(self, name: str) -> type[Resource] | None:
        if name not in self.used:
            if plugin := self._plugins.get(name):
                definition = _load(name, plugin, plugin.stat().st_mtime_ns)
                self.used[name] = FoundType(definition, f"pushcm_types.{name}", plugin)
            elif built_in := resources.builtin_type(name):
                self.used[name] = FoundType(built_in, resources.module_name(name))
            else:
                return None
        return self.used[name].definition

    def why_missing(self, name: str) -> tuple[str, str]:
        """A message and a hint."""
        home = "MODULE"
        message = f"pushcm has no Python version of the type '{name}'"
        for module, folder in self._modules.items():
            if os.path.exists(folder / f"lib/puppet/type/{name}.rb"):
                home = module
                message = f"the type '{name}' exists only in Ruby, which hosts do not run"
                break
        path = f"{home}/{resources.MODULE_TYPES_FOLDER}/{name}.py"
        return message, f"supply a Python version as {path}, or in any other module"


def python_files(modules: Mapping[str, Path], subfolder: str) -> dict[str, Path]:
    """By stem. Of two with one name, that of the earlier module wins."""
    found: dict[str, Path] = {}
    for module in modules.values():
        if os.path.isdir(folder := f"{module}/{subfolder}"):
            for file in sorted(Path(folder).glob("*.py")):
                found.setdefault(file.stem, file)
    return found


@lru_cache(maxsize=256)
def _load(name: str, file: Path, modified: int) -> type[Resource]:
    """`modified` only keys the cache."""
    try:
        return resources.type_from_source(name, file.read_text("utf-8-sig"), str(file))
    except Exception as problem:
        reason = problem if isinstance(problem, Invalid) else f"{type(problem).__name__}: {problem}"
        message = f"the type '{name}' cannot be loaded: {reason}"
        raise error("invalid-type", message, Location(str(file))) from None
