"""Changing a resource after its declaration, by reference or by collector."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pushcm.compiler.resource import Declared, Key, SetBy
from pushcm.compiler.scope import Container
from pushcm.diagnostics import Diagnostic, Location, Note, PushcmError, error
from pushcm.language.values import Value, flatten, same

if TYPE_CHECKING:
    from pushcm.compiler.compilation import Compilation


class Setting(NamedTuple):
    """`name => value`, or `name +> value`."""

    name: str
    value: Value
    location: Location
    appends: bool = False


class Override(NamedTuple):
    settings: list[Setting]
    container: Container
    location: Location
    #: A collector may change anything. Otherwise only a subclass may change what is set.
    by_collector: bool = False


class Overrides:
    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self._early: list[tuple[Key, Override]] = []

    def add(self, key: Key, override: Override) -> None:
        if resource := self._compilation.resources.find(*key):
            self.apply(resource, override)
        else:
            self._early.append((key, override))

    def finish(self) -> None:
        """Applies the overrides that came before their resources."""
        for key, override in self._early:
            self.apply(
                self._compilation.find_or_fail(key, "to override", override.location), override
            )

    def apply(self, resource: Declared, override: Override) -> None:
        declarer = resource.container or override.container
        if not (
            override.by_collector
            or override.container.definition is declarer.definition
            or _inherits(override.container, declarer)
        ):
            raise error(
                "illegal-override",
                f"only a subclass of the class that declares {resource.ref} can override it",
                override.location,
                notes=[Note("it is declared here", resource.location)],
                hint=f"a collector can: {resource.type} <| title == '{resource.title}' |>",
            )
        if resource.evaluated:
            self._report_late(resource, override)
        for name, value, location, appends in override.settings:
            set_by = SetBy("collector" if override.by_collector else "override", override.container)
            if name in resource.parameters:
                # A quirk of Puppet's: a value that is also the resource default changes nothing.
                default = declarer.defaults_for(resource.type).get(name)
                if default and same(default.value, value):
                    continue
                current = resource.parameters[name]
                if not override.by_collector:
                    is_default = default is not None and same(default.value, current)
                    _check_replaceable(resource, name, override.container, location, is_default)
                if appends:
                    value = flatten([current, value])
                earlier = resource.set_by[name].replaced if name in resource.set_by else ()
                set_by = set_by._replace(replaced=(resource.place_of(name), *earlier))
            resource.set(name, value, location, set_by)

    def _report_late(self, resource: Declared, override: Override) -> None:
        late = Diagnostic(
            "late-override",
            f"{resource.ref} is overridden after its body has been evaluated with the old values",
            override.location,
            notes=(Note("it is declared here", resource.location),),
        )
        if self._compilation.compiler.options.strict:
            raise PushcmError(late)
        self._compilation.warn(late)


def _check_replaceable(
    resource: Declared, name: str, overrider: Container, location: Location, is_default: bool
) -> None:
    set_by = resource.set_by.get(name)
    setter = (set_by and set_by.container) or resource.container or overrider
    if _inherits(overrider, setter) or (is_default and overrider.definition is setter.definition):
        return
    raise error(
        "illegal-override",
        f"the parameter '{name}' is already set on {resource.ref}",
        location,
        notes=[Note("it is set here", resource.place_of(name))],
        hint="only a collector, or a subclass of the class that set it, can change it",
    )


def _inherits(container: Container, ancestor: Container) -> bool:
    return container is not ancestor and ancestor in container.lineage()
