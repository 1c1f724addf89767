"""Where a site keeps its Ruby: functions, resource types and facts."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pushcm.compiler.ruby.process import Footprint, RubyProcess
from pushcm.compiler.ruby.renderings import Renderings
from pushcm.compiler.ruby.resource_types import RubyType, TypeReader
from pushcm.compiler.world import StrPath, World
from pushcm.diagnostics import Location

if TYPE_CHECKING:
    from pushcm.compiler.functions.api import Block, Context, Function
    from pushcm.compiler.functions.stdlib import Shortcut
    from pushcm.language.values import Value

#: They decide what `require` and `File.expand_path` find.
_VARIABLES_OF_RUBY = ("HOME", "RUBYLIB", "RUBYOPT")
_NAME = re.compile(r"\w+(::\w+)*")
_FACT_DEFINITION = re.compile(
    rb"""^[^#\n]*\bFacter\.(?:add|define_fact)[\s(]*(?::(\w+)|:?["']([\w.-]+)["'])""", re.MULTILINE
)


class RubyCode:
    """One for a site and a process. `roots` is the environment's folder, then each module's."""

    def __init__(self, roots: Sequence[StrPath], cache: StrPath | None, world: World) -> None:
        self._world = world
        libraries = [os.path.join(root, "lib") for root in roots]
        self._environment = libraries[0]
        self._libraries = [library for library in libraries if world.is_folder(library)]
        self.process = RubyProcess(os.fspath(roots[0]), self._libraries)
        self.renderings = Renderings()
        self._type_reader = TypeReader(self.process, cache, world)
        self._types: dict[str, RubyType | None] = {}
        self._facts: dict[str, Location] | None = None
        self._holders: dict[str, list[str]] = {}

    def start_early(self) -> None:
        """Starts Ruby ahead of need, if the site has any."""
        if any(self._world.is_folder(f"{library}/puppet") for library in self._libraries):
            self.process.start_early()

    def find(self, relative: str) -> str | None:
        """The first file of that name below a `lib` folder."""
        paths = (f"{library}/{relative}" for library in self._having(os.path.dirname(relative)))
        return next(filter(self._world.is_file, paths), None)

    def _having(self, folder: str) -> list[str]:
        """The libraries that have that folder. Most have not, which spares many a look."""
        if folder not in self._holders:
            found = [lib for lib in self._libraries if self._world.is_folder(f"{lib}/{folder}")]
            self._holders[folder] = found
        return self._holders[folder]

    def record(self, footprint: Footprint) -> None:
        """Adds what Ruby depended on to what the compile has read."""
        world = self._world
        world.repeatable &= not footprint.reached_outside
        if world.repeatable:
            world.note_program("ruby")
            for path in footprint.files:
                world.note_file(path)
            for name in (*_VARIABLES_OF_RUBY, *footprint.variables):
                world.note_variable(name)
            for relative in footprint.sought:
                self.find(relative)

    def function(self, name: str) -> Function | None:
        """The function that a Ruby file defines, in either of Puppet's two APIs."""
        from pushcm.compiler.functions.stdlib import shortcut_for

        path = self._function_file(name)
        if path is None:
            return None
        return _function(name, path, shortcut_for(name, self._world.read_bytes(path)))

    def function_names(self) -> list[str]:
        """For suggesting the nearest to a misspelt one."""
        folders = [
            f"{library}/puppet/{folder}"
            for library in self._libraries
            for folder in ("functions", "parser/functions")
        ]
        return [
            path[len(folder) + 1 : -len(".rb")].replace("/", "::")
            for folder in folders
            for path in self._world.files_below(folder, ".rb")
        ]

    def resource_type(self, name: str) -> RubyType | None:
        """The type of that lower-case name, if a module defines it in Ruby."""
        if name not in self._types:
            self._types[name] = self._read_type(name)
        return self._types[name]

    def facts(self) -> dict[str, Location]:
        """The facts that modules define in Ruby, other than those with a computed name."""
        if self._facts is None:
            self._facts = {}
            for library in self._libraries:
                for path in self._world.files_below(f"{library}/facter", ".rb"):
                    self._facts = _facts_in(path, self._world.read_bytes(path)) | self._facts
        return self._facts

    def _function_file(self, name: str) -> str | None:
        if not _NAME.fullmatch(name):
            return None
        module, qualified, _ = name.partition("::")
        modern = f"puppet/functions/{name.replace('::', '/')}.rb"
        if qualified:
            paths = [
                f"{library}/{modern}"
                for library in self._libraries
                if library == self._environment or library.endswith(f"/{module}/lib")
            ]
        else:
            both = (modern, f"puppet/parser/functions/{name}.rb")
            paths = [
                f"{library}/{file}"
                for library in self._libraries
                for file in both
                if library in self._having(os.path.dirname(file))
            ]
        return next(filter(self._world.is_file, paths), None)

    def _read_type(self, name: str) -> RubyType | None:
        path = self.find(f"puppet/type/{name}.rb") if name.isidentifier() else None
        if path is None:
            return None
        has_providers = any(
            self._world.is_folder(f"{library}/puppet/provider/{name}")
            for library in self._having("puppet/provider")
        )
        return self._type_reader.read(name, path, has_providers)


def _function(name: str, path: str, shortcut: Shortcut | None) -> Function:
    from pushcm.compiler.functions.api import function

    def call(*arguments: Value, context: Context, block: Block | None = None) -> Value:
        if shortcut and block is None:
            result = shortcut(context, arguments)
            if result is not NotImplemented:
                return result
        return context.ruby.call_function(context, name, path, arguments, block)

    return function("Any", name=name)(call)


def _facts_in(path: str, source: bytes) -> dict[str, Location]:
    return {
        (found[1] or found[2]).decode().lower(): Location(
            path, source.count(b"\n", 0, found.start()) + 1
        )
        for found in _FACT_DEFINITION.finditer(source)
    }
