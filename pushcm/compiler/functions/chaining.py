"""Functions that hand one value on to a lambda."""

from __future__ import annotations

from pushcm.compiler.functions.api import Block, Context, function
from pushcm.language.types import Type
from pushcm.language.values import Sensitive, Value


@function("Any")
def with_(*arguments: Value, block: Block) -> Value:
    return block(*arguments)


@function("Any", block_arity=1)
def then(value: Value, *, block: Block) -> Value:
    return None if value is None else block(value)


@function("Any", block_arity=0)
def lest(value: Value, *, block: Block) -> Value:
    return block() if value is None else value


@function("Any", "Type", "Any", block_arity=1)
def convert_to(
    value: Value, type: Type, *arguments: Value, context: Context, block: Block | None = None
) -> Value:
    converted = context.call("new", type, value, *arguments)
    return block(converted) if block else converted


@function("Any", block_arity=1)
def unwrap(value: Value, *, context: Context, block: Block | None = None) -> Value:
    while isinstance(value, Sensitive):
        value = value.value
        context.note_secret(value)
    return block(value) if block else value
