"""Functions that declare classes, or work with tags."""

from __future__ import annotations

from collections.abc import Sequence

from pushcm.catalog import Edge
from pushcm.compiler.functions.api import Context, function, function_error
from pushcm.compiler.resource import Declared, key_of
from pushcm.language.conversion import to_string
from pushcm.language.types import ClassType, Type, type_label
from pushcm.language.values import Value, flatten


@function("Any")
def include(*names: Value, context: Context) -> list[ClassType]:
    return _references(_include(names, context))


@function("Any")
def contain(*names: Value, context: Context) -> list[ClassType]:
    classes = _include(names, context)
    for contained in classes:
        context.compilation.class_edges[context.resource, contained] = None
    return _references(classes)


@function("Any")
def require(*names: Value, context: Context) -> list[ClassType]:
    classes, resource = _include(names, context), context.resource
    for required in classes:
        current = resource.parameters.get("require")
        earlier = [] if current is None else flatten([current])
        resource.parameters["require"] = [*earlier, required.reference]
        if context.location:
            resource.locations.setdefault("require", context.location)
            edge = Edge(required.ref, resource.ref)
            context.compilation.relationships.places.setdefault(edge, context.location)
    return _references(classes)


def _include(names: Sequence[Value], context: Context) -> list[Declared]:
    class_names = [_class_name(name) for name in flatten(names)]
    if "settings" in class_names and not context.compilation.compiler.definitions.host_class(
        "settings"
    ):
        class_names = [name for name in class_names if name != "settings"]  # It is always there.
    return context.compilation.classes.include(class_names, context.scope, context.location)


def _class_name(value: Value) -> str:
    if isinstance(value, str) and value:
        return value.lower().removeprefix("::")
    if isinstance(value, Type) and (key := key_of(value)) and key[0] == "Class":
        return key[1].lower()
    got = f"'{to_string(value)}'" if isinstance(value, (str, Type)) else type_label(value)
    raise function_error(f"{got} cannot be the name of a class")


def _references(classes: list[Declared]) -> list[ClassType]:
    return [ClassType(resource.title) for resource in classes]


@function("Any")
def tag(*names: Value, context: Context) -> None:
    context.resource.tag(list(names), context.location)


@function("Any", "Any")
def tagged(first: Value, *others: Value, context: Context) -> bool:
    names = [first, *others]
    own, catalogs = context.resource.tags, context.compilation.tags
    return all(name in own or name in catalogs for name in map(str.lower, map(to_string, names)))
