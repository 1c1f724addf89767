"""Adding a resource to the catalog, as a resource expression or `create_resources` does."""

from __future__ import annotations

from collections.abc import Iterator

from pushcm.compiler.resource import Declared, SetBy
from pushcm.compiler.resource_kinds import CLASS, ResourceKind
from pushcm.compiler.scope import Scope
from pushcm.diagnostics import Diagnostic, Location, did_you_mean, error
from pushcm.language.types import capitalize_name
from pushcm.language.values import Value


def find_kind(name: str, scope: Scope, location: Location | None) -> ResourceKind:
    compiler = scope.compilation.compiler
    if kind := compiler.kinds.find(name) or find_relative_kind(name, scope, location):
        return kind
    name = name.lower().removeprefix("::")
    if name == "class":
        return CLASS
    if compiler.definitions.host_class(name):
        hint: str | None = f"that is a class: write `include {name}`, or `class {{ '{name}': }}`"
    else:
        hint = did_you_mean(name, set(compiler.kinds.names()) - {name})
    raise error("unknown-resource-type", f"unknown resource type '{name}'", location, hint=hint)


def find_relative_kind(name: str, scope: Scope, location: Location | None) -> ResourceKind | None:
    """Before Puppet 4, `part` inside `class clock` could mean the defined type `clock::part`."""
    for namespace in _namespaces(scope):
        full_name = f"{namespace}::{name.lower()}"
        if kind := scope.compilation.compiler.kinds.find(full_name):
            message = f"'{name}' is taken to mean '{full_name}', as it did before Puppet 4"
            hint = f"write `{capitalize_name(full_name) if name[0].isupper() else full_name}`"
            scope.compilation.relative_names += 1
            scope.compilation.warn(Diagnostic("relative-type-name", message, location, hint))
            return kind
    return None


def _namespaces(scope: Scope) -> Iterator[str]:
    for container in scope.container.lineage():
        name = container.definition.name if container.definition else ""
        while name:
            yield name
            name = name.rpartition("::")[0]


def declare(
    kind: ResourceKind,
    title: Value,
    scope: Scope,
    location: Location | None,
    parameters: dict[str, Value],
    locations: dict[str, Location],
    virtual: bool = False,
    exported: bool = False,
) -> Declared:
    """The resource keeps `parameters` and `locations`, and may change them."""
    compilation, container = scope.compilation, scope.container
    if kind is CLASS:
        if virtual or exported:
            raise error("virtual-class", "a class cannot be virtual or exported", location)
        resource = compilation.classes.declare(
            str(title), container, location, parameters, locations
        )
        compilation.classes.enter(resource, scope, location)
        return resource
    resource = Declared(kind, title, container, location, parameters, locations)
    if kind.name in compilation.types_with_defaults:
        for name, default in container.defaults_for(kind.name).items():
            if name not in parameters:
                set_by = SetBy("resource default", default.container)
                resource.set(name, default.value, default.location, set_by)
    if parameters.get("stage") is not None:
        message = f"only a class can set 'stage', so {resource.ref} cannot"
        raise error("misplaced-stage", message, location)
    resource.virtual = virtual or exported
    resource.exported = exported
    compilation.resources.add(resource)
    return resource
