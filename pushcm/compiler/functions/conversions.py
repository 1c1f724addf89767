"""Functions that make one kind of value from another."""

from __future__ import annotations

from pushcm.compiler.functions.api import Block, Context, function
from pushcm.language import conversion
from pushcm.language.types import Type, infer, reference_text
from pushcm.language.values import (
    Regexp,
    SemVer,
    SemVerRange,
    Sensitive,
    Timespan,
    Timestamp,
    Value,
)


@function("Type", "Any", block_arity=1)
def new(type: Type, *arguments: Value, context: Context, block: Block | None = None) -> Value:
    made = conversion.new(type, list(arguments), context.compilation.compiler.types.find)
    if isinstance(made, Sensitive):
        context.note_secret(made)
    if isinstance(made, Timestamp):
        context.world.repeatable &= bool(arguments) and not _names_local_zone(list(arguments))
    return block(made) if block else made


@function("Any", "Enum[detailed, reduced, generalized]")
def type_(value: Value, fidelity: str = "detailed") -> Type:
    return infer(value, fidelity)


@function("String", "Any")
def sprintf(format: str, *arguments: Value) -> str:
    return conversion.sprintf(format, ["" if it is None else _plain(it) for it in arguments])


def _plain(value: Value) -> Value:
    """The value as Puppet hands it to a function of its older API, which `sprintf` is."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Regexp | SemVer | SemVerRange | Timespan | Timestamp):
        return conversion.to_string(value)
    return reference_text(value) or value


@function("Timestamp", "String", "String")
def strftime(time: Timestamp, format: str, timezone: str | None = None, *, context: Context) -> str:
    context.world.repeatable &= not _names_local_zone(timezone)
    return conversion.strftime(time, format, timezone)


@strftime.overload("Timespan", "String")
def _format_span(span: Timespan, format: str) -> str:
    return conversion.strftime(span, format)


@strftime.overload("String", "String")
def _format_now(format: str, timezone: str | None = None, *, context: Context) -> str:
    return conversion.strftime(Timestamp(context.world.now()), format, timezone)


def _names_local_zone(value: Value) -> bool:
    """The zone `current` is the controller's, which changes with the seasons."""
    if isinstance(value, list | dict):
        return any(map(_names_local_zone, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and value.lower() == "current"
