"""Collectors and their queries."""

from __future__ import annotations

from collections.abc import Callable

from pushcm.compiler.collectors import Collector
from pushcm.compiler.evaluator.attributes import build_settings
from pushcm.compiler.evaluator.building import Evaluate, bare, build, builds
from pushcm.compiler.evaluator.resources import build_kind
from pushcm.compiler.queries import Comparison, Junction, Query
from pushcm.compiler.resource_kinds import CLASS
from pushcm.compiler.scope import Scope
from pushcm.diagnostics import error
from pushcm.language import tree


@builds(tree.Collector)
def _collector(node: tree.Collector) -> Evaluate:
    kind_of, settings_of = build_kind(node.type), build_settings(node.attributes, node.location)
    query_of = node.query and _query(node.query)

    def collect(scope: Scope) -> Collector:
        kind = kind_of(scope)
        if kind is CLASS:
            raise error("invalid-collector", "classes cannot be collected", node.location)
        query = query_of(scope) if query_of else None
        collector = Collector(kind, query, settings_of(scope), node.exported, scope, node.location)
        scope.compilation.collectors.all.append(collector)
        return collector

    return collect


def _query(node: tree.Node) -> Callable[[Scope], Query]:
    match bare(node):
        case tree.Binary(_, "and" | "or" as operator, first, second):
            left, right = _query(first), _query(second)
            return lambda scope: Junction(operator, left(scope), right(scope))
        case tree.Binary(_, "==" | "!=" as operator, first, second):
            if isinstance(second, (tree.Array, tree.Hash, tree.Binary, tree.Call)):
                message = "a query can compare only with a simple value or a variable"
                raise error("invalid-collector", message, second.location)
            attribute, value = build(first), build(second)
            return lambda scope: Comparison(str(attribute(scope)), operator, value(scope))
    message = "a query compares attributes with == or !=, joined by `and` and `or`"
    raise error("invalid-collector", message, node.location)
