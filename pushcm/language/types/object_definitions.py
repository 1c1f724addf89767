"""`Object[{...}]`: records with attributes and a parent."""

from __future__ import annotations

from pushcm.diagnostics import error
from pushcm.language.types.base import Type, resolved
from pushcm.language.types.mismatch import assert_instance
from pushcm.language.types.objects import Attribute, ObjectType, attribute
from pushcm.language.values import Value, keys


def define_object(definition: dict[Value, Value]) -> ObjectType:
    _refuse_others(definition, ("name", "parent", "attributes"), "an Object type")
    name, parent = definition.get("name"), definition.get("parent")
    attributes = definition.get("attributes", {})
    if not isinstance(name, str):
        hint = "define it as an alias: type Name = Object[{...}]"
        raise error("unsupported", "an Object type without a name is not supported", hint=hint)
    if isinstance(parent, Type):
        parent = resolved(parent)
    if not isinstance(parent, ObjectType | None) or not isinstance(attributes, dict):
        raise error("invalid-type", f"{name} needs an Object as parent and a hash of attributes")
    return ObjectType(name, {key: _attribute(key, it) for key, it in attributes.items()}, parent)


def _attribute(name: str, definition: Value) -> Attribute:
    if not isinstance(definition, dict):
        definition = {"type": definition}
    _refuse_others(definition, ("type", "value"), "an attribute of an Object type")
    type_ = definition.get("type")
    if not isinstance(name, str) or not isinstance(type_, Type):
        raise error("invalid-type", "each attribute of an Object type needs a name and a type")
    if "value" not in definition:
        return attribute(type_)
    assert_instance(f"the default of attribute '{name}'", type_, definition["value"])
    return Attribute(type_, has_default=True, default=definition["value"])


def _refuse_others(definition: dict[Value, Value], known: tuple[str, ...], subject: str) -> None:
    for key in keys(definition):
        if key not in known:
            hint = f"pushcm supports {', '.join(known)}"
            raise error("unsupported", f"'{key}' in {subject} is not supported", hint=hint)
