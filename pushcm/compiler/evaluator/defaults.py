"""A parameter's default, which may read earlier parameters but not later ones."""

from __future__ import annotations

from collections.abc import Set

from pushcm.compiler.evaluator.building import Evaluate, build, descendants
from pushcm.compiler.scope import Scope
from pushcm.diagnostics import error
from pushcm.language import tree
from pushcm.language.values import Value


class _Unevaluated(dict[str, Value]):
    """Stands behind a scope while a default is computed, to catch a read of a later parameter."""

    def __getitem__(self, name: str) -> Value:
        reader: tree.Parameter = super().__getitem__(name)
        message = f"the default of ${reader.name} reads ${name}, which has no value yet"
        hint = "a default can read only the parameters before it"
        raise error("parameter-order", message, reader.location, hint=hint)


def variables_in(node: tree.Node) -> set[str]:
    return {each.name for each in descendants(node) if isinstance(each, tree.Variable)}


def build_default(parameter: tree.Parameter, node: tree.Node, later: Set[str]) -> Evaluate:
    """`later` names the parameters that may have no value yet, and that the default mentions."""
    evaluate = build(node)
    if not later:
        return evaluate
    unevaluated = _Unevaluated(dict.fromkeys(sorted(later), parameter))

    def guarded(scope: Scope) -> Value:
        outer = scope.parent
        scope.parent = Scope(scope.compilation, scope.container, outer, unevaluated, [])
        value = evaluate(scope)
        scope.parent = outer
        return value

    return guarded
