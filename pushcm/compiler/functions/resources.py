"""Functions that declare resources, or ask about them."""

from __future__ import annotations

from pushcm.compiler.declaring import declare, find_kind
from pushcm.compiler.evaluator.attributes import spread
from pushcm.compiler.functions.api import Context, function, function_error
from pushcm.compiler.resource import key_of
from pushcm.language.conversion import to_string
from pushcm.language.types import ClassType, ResourceType, TypeType, type_label
from pushcm.language.values import Value, flatten, key_value


@function("String", "Hash", "Hash")
def create_resources(
    type_name: str,
    resources: dict[Value, Value],
    defaults: dict[Value, Value] | None = None,
    *,
    context: Context,
) -> None:
    scope, location = context.scope, context.location
    kind = find_kind(type_name.removeprefix("@").removeprefix("@"), scope, location)
    exported, virtual = type_name.startswith("@@"), type_name.startswith("@")
    shared = spread(defaults or {}, location)
    for key, attributes in resources.items():
        if not isinstance(attributes, dict):
            got = type_label(attributes)
            raise function_error(f"the attributes of '{key_value(key)}' must be a Hash, not {got}")
        values = spread(shared | attributes, location)
        for title in flatten([key_value(key)]):
            if title is None or title == "":
                raise function_error("a title cannot be empty")
            places = dict.fromkeys(values, location) if location else {}
            declare(kind, title, scope, location, dict(values), places, virtual, exported)


@function("Any", "Any")
def realize(first: Value, *others: Value, context: Context) -> None:
    for reference in flatten([first, *others]):
        key = key_of(reference)
        if key is None:
            raise function_error(f"cannot realize '{to_string(reference)}', which is no reference")
        context.compilation.collectors.wanted.append((key, context.location))


_DEFINABLE = "Variant[String, Type[CatalogEntry], Type[Type[CatalogEntry]]]"


@function(_DEFINABLE, _DEFINABLE)
def defined(first: Value, *others: Value, context: Context) -> bool:
    return _is_defined(first, context) or any(_is_defined(each, context) for each in others)


def _is_defined(value: Value, context: Context) -> bool:
    compiler = context.compilation.compiler
    if isinstance(value, str):
        return _is_name_defined(value, context)
    if isinstance(value, TypeType):
        value = value.inner
        if isinstance(value, ClassType) and value.class_name:
            return compiler.definitions.host_class(value.class_name) is not None
    if key := key_of(value):
        return key == ("Class", "Settings") or context.find_resource(*key) is not None
    if isinstance(value, ResourceType) and value.type_name:
        return compiler.kinds.find(value.type_name) is not None
    raise function_error(f"defined() cannot ask about {value}, which stands for all of its kind")


def _is_name_defined(name: str, context: Context) -> bool:
    if name.startswith("$"):
        try:
            context.variable(name[1:])
        except KeyError:
            context.check_fact(name[1:].removeprefix("::"))
            return False
        return True
    compiler, name = context.compilation.compiler, name.lower().removeprefix("::")
    if name in ("main", "settings"):
        return True
    return bool(name and (compiler.definitions.host_class(name) or compiler.kinds.find(name)))
