"""What a function, a template or Hiera sees of the compile that called it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from pushcm.compiler.facts import FACTS_VARIABLE, FactPath
from pushcm.compiler.resource import Declared, as_passed
from pushcm.diagnostics import Diagnostic, Location
from pushcm.language.types import capitalize_name
from pushcm.language.values import same

if TYPE_CHECKING:
    from pushcm.compiler.compiler import Compiler
    from pushcm.compiler.functions.api import Block
    from pushcm.compiler.inputs import CompileOptions
    from pushcm.compiler.ruby import RubySession
    from pushcm.compiler.scope import Scope
    from pushcm.compiler.world import World
    from pushcm.language.types import Type
    from pushcm.language.values import Value
    from pushcm.site import Node, Site

_State = TypeVar("_State")


class Context:
    """One call: the scope that it was made in, and its place."""

    __slots__ = ("compilation", "location", "scope")

    def __init__(self, scope: Scope, location: Location | None) -> None:
        self.scope = scope
        self.location = location
        self.compilation = scope.compilation

    # The site and the host

    @property
    def site(self) -> Site:
        return self.compilation.compiler.site

    @property
    def options(self) -> CompileOptions:
        return self.compilation.compiler.options

    @property
    def world(self) -> World:
        """The only way to files, the clock and commands."""
        return self.compilation.compiler.world

    @property
    def node(self) -> Node:
        return self.compilation.node

    @property
    def certname(self) -> str:
        return self.compilation.node.name

    @property
    def environment(self) -> str:
        return self.compilation.environment

    @property
    def facts(self) -> Mapping[str, Value]:
        """`$facts`. The catalog then depends on them all, so prefer `fact`."""
        return self.compilation.facts.read()

    def fact(self, *path: str) -> Value:
        """What `$facts` has along those keys, or undef."""
        value: Value = self.compilation.facts.read(path)
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def is_facts(self, value: Value) -> bool:
        return self.compilation.facts.are(value)

    @property
    def ruby(self) -> RubySession:
        return self.compilation.ruby

    def per_process(self, make: Callable[[Compiler], _State]) -> _State:
        """`make(compiler)`, made once and shared by all hosts. It must hold nothing of a host."""
        return self.compilation.compiler.shared(make)

    def per_host(self, make: Callable[[Context], _State]) -> _State:
        """`make(top scope's context)`, made once in this compile."""
        return self.compilation.state(make)

    # Variables

    def variable(self, name: str, path: FactPath = ()) -> Value:
        """`$name`, `$::name` or `$some::class::name`, as the caller sees it, or else KeyError.

        With a `path`, the caller promises to look only along those keys of it.
        """
        if path and name in FACTS_VARIABLE:
            return self.compilation.secrets.watch(self.compilation.facts.read(path))
        return self.compilation.secrets.watch(self.scope.find(name))

    def variable_or_undef(self, name: str) -> Value:
        """As a manifest reads it: an unknown one is undef and a warning, or an error if strict."""
        return self.compilation.secrets.watch(self.scope.read(name, self.location))

    def variables(self) -> dict[str, Value]:
        """All that the caller can read without a qualifier."""
        return self.compilation.secrets.watch(self.scope.visible())

    def own_variables(self) -> dict[str, Value]:
        """Those of the calling class or defined type, and of the lambdas that the call is in."""
        found: dict[str, Value] = {}
        for scope in self.scope.chain():
            if scope.container is self.scope.container:
                found = scope.own() | found
        return self.compilation.secrets.watch(found)

    def replace_variable(self, name: str, value: Value) -> None:
        """Stands for a change in place, which Ruby can make. A parameter's resource sees it too."""
        holder = self.scope.holder_of(name)
        name = name.rpartition("::")[2]
        if holder:
            parameters = holder.container.resource.parameters
            if name in parameters and same(as_passed(parameters[name]), holder.variables[name]):
                parameters[name] = value
            holder.variables[name] = value

    def set_variable(self, name: str, value: Value) -> None:
        self.scope.assign(name, value, self.location)

    def child(self, variables: Mapping[str, Value] | None = None) -> Context:
        """A local scope inside this one, as a lambda has."""
        return Context(self.scope.local(dict(variables or {})), self.location)

    @property
    def top(self) -> Context:
        return Context(self.compilation.top, self.location)

    @property
    def module_name(self) -> str | None:
        """The module of the class or defined type that is being evaluated."""
        return self.scope.container.module_name

    def check_fact(self, name: str) -> None:
        """For a fact that was found missing: an error if only a module's Ruby could give it."""
        self.compilation.check_missing_fact(name, self.location)

    # Functions, types and files

    def call(self, name: str, *arguments: Value, block: Block | None = None) -> Any:
        """Calls any function, as if from the caller's place."""
        dispatch = self.compilation.compiler.functions.get(name)
        return self.compilation.secrets.watch(dispatch(self.scope, self.location, arguments, block))

    def has_function(self, name: str) -> bool:
        return self.compilation.compiler.functions.find(name) is not None

    def type(self, text: str) -> Type:
        """The type written as `text`, with the site's aliases. It is resolved once a process."""
        return self.compilation.compiler.types.parse(text)

    def shown(self, path: str | None) -> str | None:
        """For a path that is handed to the site's code. See `World.shown`."""
        return path and self.world.shown(path)

    def module_folder(self, module: str) -> str | None:
        return self.compilation.compiler.modules.get(module)

    def find_file(self, name: str) -> str | None:
        """The path of `MODULE/FILE` in that module's `files`, or an absolute path, if it exists."""
        return self.compilation.compiler.find_in_module(name, "files")

    def find_template(self, name: str) -> str | None:
        """As `find_file`, in the module's `templates`."""
        return self.compilation.compiler.find_in_module(name, "templates")

    # The catalog so far

    @property
    def resource(self) -> Declared:
        """The class, node or defined type's instance that is being evaluated."""
        return self.scope.container.resource

    @property
    def classes(self) -> list[str]:
        return list(self.compilation.classes.names)

    def find_resource(self, type: str, title: str) -> Declared | None:
        """It has `type`, `title`, `parameters` (a dict of values), `tags` and `virtual`."""
        return self.compilation.resources.find(type, title)

    def resource_defaults(self, type: str) -> dict[str, Value]:
        settings = self.scope.container.defaults_for(capitalize_name(type))
        return {name: setting.value for name, setting in settings.items()}

    # Messages

    def warn(self, code: str, message: str, *, hint: str | None = None) -> None:
        self.compilation.warn(Diagnostic(code, message, self.location, hint))

    def log(self, level: str, message: str) -> None:
        """As the function named `level`, such as `notice`."""
        if level not in ("debug", "info"):
            self.warn(f"logged-{level}", message)

    def note_secret(self, value: Value) -> None:
        """Hides each string in `value` wherever it later appears."""
        self.compilation.secrets.note(value)
