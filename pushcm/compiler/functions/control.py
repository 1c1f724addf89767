"""Functions that jump, call others, or look into the scope and the fleet."""

from __future__ import annotations

import re
from typing import NoReturn

from pushcm.compiler.failures import Next, Return
from pushcm.compiler.functions.api import Block, Break, Context, function, function_error
from pushcm.language.types import Type, assert_instance, infer
from pushcm.language.values import Deferred, Sensitive, Value
from pushcm.language.wire import from_wire

_VARIABLE = re.compile(r"(?:::)?(?:[a-z]\w*::)*[a-z_]\w*", re.ASCII)


@function()
def break_(*, context: Context) -> NoReturn:
    raise Break(context.location)


@function("Any")
def next_(value: Value = None, *, context: Context) -> NoReturn:
    raise Next(value, context.location)


@function("Any")
def return_(value: Value = None, *, context: Context) -> NoReturn:
    raise Return(value, context.location)


@function("Variant[Type, String]", "Any", block_arity=2)
def assert_type(
    expected: Type | str, value: Value, *, context: Context, block: Block | None = None
) -> Value:
    if isinstance(expected, str):
        expected = context.type(expected)
    if expected.is_instance(value):
        return value
    if block:
        return block(expected, infer(value))
    assert_instance("assert_type():", expected, value)
    return value


@function("String", "Any")
def call(name: str, *arguments: Value, context: Context, block: Block | None = None) -> Value:
    return context.call(name, *arguments, block=block)


@call.overload("Deferred")
def _resolve(value: Value, *, context: Context) -> Value:
    """The value with each Deferred in it called now. One named `$x` digs into that variable."""
    if isinstance(value, Deferred):
        arguments = _resolve(value.arguments, context=context)
        if not value.name.startswith("$"):
            return context.call(value.name, *arguments)
        found = context.variable_or_undef(value.name[1:])
        return context.call("dig", found, *arguments) if arguments else found
    if isinstance(value, Sensitive):
        return Sensitive(_resolve(value.value, context=context))
    if isinstance(value, dict):
        return {key: _resolve(item, context=context) for key, item in value.items()}
    return [_resolve(item, context=context) for item in value] if isinstance(value, list) else value


@function("String", "Any", block_arity=1)
def getvar(
    path: str, default: Value = None, *, context: Context, block: Block | None = None
) -> Value:
    name, _, rest = path.partition(".")
    if not _VARIABLE.fullmatch(name):
        raise function_error(f"getvar() cannot read '{path}': it must start with a variable's name")
    try:
        value = context.variable(name)
    except KeyError:
        context.check_fact(name.removeprefix("::"))
        return default
    if context.is_facts(value):
        context.check_fact(rest.partition(".")[0])
    if not rest:
        return default if value is None else value
    return context.call("get", value, rest, default, block=block)


@function("Variant[String, Array]")
def puppetdb_query(query: Value, *, context: Context) -> Value:
    if isinstance(query, list):
        from pushcm.compiler.functions.array_queries import to_pql

        query = to_pql(query)
    compilation = context.compilation
    answer = from_wire(compilation.fleet.query(query), compilation.compiler.types.find)
    compilation.secrets.note_sensitive(answer)
    return answer
