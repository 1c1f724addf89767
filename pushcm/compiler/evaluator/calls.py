"""Function calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pushcm.compiler.evaluator.building import Evaluate, EvaluateAll, build_list, builds
from pushcm.compiler.evaluator.callables import Code, Lambda
from pushcm.compiler.failures import FAULTS, from_fault, placed, reached_from
from pushcm.compiler.scope import Scope
from pushcm.diagnostics import Location, Note, PushcmError
from pushcm.language import tree
from pushcm.language.values import Deferred, Record, Sensitive, Value

if TYPE_CHECKING:
    from pushcm.compiler.functions.api import Block
    from pushcm.compiler.functions.dispatch import Dispatch


@builds(tree.Call)
def _call(node: tree.Call) -> Evaluate:
    name, location = node.name.removeprefix("::"), node.location
    arguments_of = build_list(node.arguments)
    if name in ("dig", "get") and len(node.arguments) > 1:
        arguments_of = _watching_facts(arguments_of, name, location)
    code = Code(node.block, "the lambda") if node.block else None
    dispatch: Dispatch | None = None

    def call(scope: Scope) -> Value:
        nonlocal dispatch
        arguments = arguments_of(scope)
        secrets = scope.compilation.secrets
        earlier_reads = len(secrets.read)
        try:
            block = Lambda(code, scope) if code else None
            if arguments and isinstance(arguments[0], Record) and _is_member(arguments, name):
                return _call_member(arguments, name, block)
            if dispatch is None:
                dispatch = scope.compilation.compiler.functions.get(name)
            value = dispatch(scope, location, arguments, block)
        except PushcmError as problem:
            if code:  # The lambda's own line says enough.
                raise placed(problem, location) from None
            raise reached_from(problem, [Note(f"in {name}(), called", location)]) from None
        except FAULTS as fault:
            raise from_fault(fault, f"{name}()", location) from None
        if secrets.texts:
            if not code:  # What a lambda does with a secret is followed call by call.
                secrets.follow(name, [*arguments, *secrets.read[earlier_reads:]], value)
            del secrets.read[earlier_reads:]
        if type(value) is Sensitive or type(value) is Deferred:
            secrets.note_sensitive(value)
        return value

    return call


def _is_member(arguments: Sequence[Value], name: str) -> bool:
    """Whether `$object.name` is one of the object's own attributes or methods."""
    receiver = arguments[0]
    return hasattr(receiver, "invoke") or (len(arguments) == 1 and name in receiver.attributes)


def _call_member(arguments: list[Value], name: str, block: Block | None) -> Value:
    receiver = arguments[0]
    if hasattr(receiver, "invoke"):
        return receiver.invoke(name, arguments[1:], block)
    return receiver.attributes[name]


def _watching_facts(arguments_of: EvaluateAll, name: str, location: Location) -> EvaluateAll:
    """`$facts.dig('x')` and `$facts.get('x.y')` read the fact x, as `$facts['x']` does."""

    def watched(scope: Scope) -> list[Value]:
        match arguments := arguments_of(scope):
            case [data, str(path), *_] if scope.compilation.facts.are(data):
                fact = path.partition(".")[0] if name == "get" else path
                scope.compilation.check_missing_fact(fact, location)
        return arguments

    return watched
