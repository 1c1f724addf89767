"""From one kind of value to another. Only interpolation is loaded before it is needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pushcm.language.conversion.text import inspect, ruby_to_s, to_string
from pushcm.language.literals import format_float
from pushcm.language.values import DEFAULT, TimeValue, Value

if TYPE_CHECKING:
    from pushcm.language.types import Type, TypeResolver

__all__ = [
    "format_float",
    "format_value",
    "inspect",
    "new",
    "ruby_to_s",
    "sprintf",
    "strftime",
    "to_string",
]


def new(type_: Type, arguments: list[Value], resolver: TypeResolver | None = None) -> Value:
    """`Type(arguments)`."""
    from pushcm.language.conversion.constructors import construct

    return construct(type_, arguments, resolver)


def format_value(value: Value, formats: Value = DEFAULT) -> str:
    """`String(value, formats)`."""
    from pushcm.language.conversion import formats as implementation

    return implementation.format_value(value, formats)


def sprintf(template: str, arguments: list[Value]) -> str:
    """Ruby's `sprintf`."""
    from pushcm.language.conversion.printf import fill_template

    return fill_template(template, arguments)


def strftime(value: TimeValue, template: str, timezone: str | None = None) -> str:
    from pushcm.language.rich.times import format_time

    return format_time(value, template, timezone)
