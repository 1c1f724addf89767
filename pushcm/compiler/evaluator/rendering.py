"""The text and the `<%= %>` tags of an EPP template."""

from __future__ import annotations

from pushcm.compiler.evaluator.building import Evaluate, build, builds
from pushcm.compiler.scope import Scope
from pushcm.language import tree


@builds(tree.RenderText)
def _text(node: tree.RenderText) -> Evaluate:
    text = node.text
    return lambda scope: scope.output.append(text)


@builds(tree.RenderExpression)
def _expression(node: tree.RenderExpression) -> Evaluate:
    expression = build(node.expression)

    def render(scope: Scope) -> None:
        scope.output.append(expression(scope))

    return render
