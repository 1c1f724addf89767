"""Chaining arrows."""

from __future__ import annotations

from pushcm.compiler.collectors import Collector
from pushcm.compiler.evaluator.building import Evaluate, bare, build, builds
from pushcm.compiler.failures import placed
from pushcm.compiler.relationships import Arrow, Operand
from pushcm.compiler.resource import Key, key_of
from pushcm.compiler.scope import Scope
from pushcm.diagnostics import Location, PushcmError, error
from pushcm.language import tree
from pushcm.language.conversion import to_string
from pushcm.language.types import Type, type_label
from pushcm.language.values import Value, flatten


@builds(tree.Relationship)
def _chain(node: tree.Relationship) -> Evaluate:
    links = []
    start: tree.Node = node
    while isinstance(start, tree.Relationship):
        links.append((start.operator, build(start.right), start.location))
        start = bare(start.left)
    links.reverse()
    first = build(start)

    def chain(scope: Scope) -> Value:
        result = flatten([first(scope)])
        lefts: tuple[Operand, ...] = (_operand(result, scope, links[0][2]),)
        rightwards = ">" in links[0][0]
        for operator, evaluate, location in links:
            if rightwards != (">" in operator) and lefts[-1]:
                lefts = lefts[-1:]  # Where the chain turns, an empty collector is not bridged.
            rightwards = ">" in operator
            values = flatten([evaluate(scope)])
            right = _operand(values, scope, location)
            scope.compilation.relationships.arrows.append(Arrow(operator, lefts, right, location))
            lefts = (*lefts, right)
            result = values or result
        return result

    return chain


def _operand(values: list[Value], scope: Scope, location: Location) -> Operand:
    try:
        return list(dict.fromkeys([_item(value, scope) for value in values]))
    except PushcmError as problem:
        raise placed(problem, location) from None


def _item(value: Value, scope: Scope) -> Key | Collector:
    if isinstance(value, Collector):
        return value
    if isinstance(value, str):
        value = scope.compilation.compiler.types.parse(value)
    if key := key_of(value):
        return key
    got = to_string(value) if isinstance(value, Type) else type_label(value)
    raise error("invalid-reference", f"an arrow joins resources, and cannot join {got}")
