"""The state of one call of `lookup`, which the lookups inside its values share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pushcm.compiler.context import Context
from pushcm.compiler.hiera.explanation import Found, Step
from pushcm.compiler.hiera.keys import Segments
from pushcm.language.values import Value

#: The variables that only version 3 has.
CALLER_VARIABLES = ("calling_class", "calling_class_path", "calling_module")


@dataclass(slots=True)
class Search:
    context: Context
    find: Callable[[Search, str], Found | None]
    #: These stand before, and behind, both keys and interpolated variables.
    overrides: Mapping[str, Value] = field(default_factory=dict)
    defaults: Mapping[str, Value] = field(default_factory=dict)
    #: Whether the caller is `hiera()` or one of its relatives.
    is_old_call: bool = False
    #: They see only the global layer, unless the site has a hiera.yaml of version 5.
    global_only: bool = False
    #: Their third argument: a path that goes before a version 3 hierarchy.
    first_path: str | None = None
    #: Whether the global layer is of version 3.
    has_caller_variables: bool = False
    #: The keys being looked up, outermost first.
    open_keys: list[str] = field(default_factory=list)
    count: int = 0
    #: What the innermost lookup has tried, if lookups are being recorded.
    steps: list[Step] | None = None

    def variable(self, name: str, path: Segments) -> Value:
        if name in self.overrides:
            return self.overrides[name]
        try:
            return self.known_variable(name, path)
        except KeyError:
            if name in self.defaults:
                return self.defaults[name]
            return self.context.variable_or_undef(name)

    def known_variable(self, name: str, path: Segments = ()) -> Value:
        """Raises KeyError for a variable that is not set."""
        if not (self.has_caller_variables and name in CALLER_VARIABLES):
            return self.context.variable(name, path)
        if name == "calling_module":
            return self.context.module_name
        caller = self.context.resource
        if caller.type != "Class" or caller.title.lower() == "main":
            return None
        return caller.title.lower().replace("::", "/" if name == "calling_class_path" else "::")

    def lookup(self, key: str) -> Value:
        if key in self.overrides:
            return self.overrides[key]
        found = self.find(self, key)
        return found.value if found else self.defaults.get(key, "")
