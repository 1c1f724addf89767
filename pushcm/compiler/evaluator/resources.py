"""Resource expressions, resource defaults and overrides by reference."""

from __future__ import annotations

from collections.abc import Callable

from pushcm.compiler.declaring import declare, find_kind
from pushcm.compiler.evaluator.attributes import build_parameters, build_settings
from pushcm.compiler.evaluator.building import Evaluate, build, builds
from pushcm.compiler.failures import placed
from pushcm.compiler.overrides import Override
from pushcm.compiler.resource import key_of
from pushcm.compiler.resource_kinds import CLASS, ResourceKind
from pushcm.compiler.scope import Default, Scope
from pushcm.diagnostics import Location, Note, PushcmError, error
from pushcm.language import tree
from pushcm.language.conversion import to_string
from pushcm.language.types import ResourceType, type_label
from pushcm.language.values import DEFAULT, Value, flatten


def build_kind(node: tree.Node) -> Callable[[Scope], ResourceKind]:
    """The resource type that a bare word, a type or `Resource[...]` names."""
    if isinstance(node, tree.Name) and node.value == "class":
        return lambda scope: CLASS
    if isinstance(node, (tree.Name, tree.TypeName)):
        name = node.value
        return lambda scope: find_kind(name, scope, node.location)
    evaluate = build(node)

    def kind(scope: Scope) -> ResourceKind:
        value = evaluate(scope)
        if isinstance(value, ResourceType) and value.type_name and value.title is None:
            return find_kind(value.type_name, scope, node.location)
        message = f"'{to_string(value)}' is {type_label(value)}, and not a resource type"
        hint = "write Resource[$name] for the type that a string names"
        raise error("unknown-resource-type", message, node.location, hint=hint)

    return kind


@builds(tree.Resource)
def _resource(node: tree.Resource) -> Evaluate:
    kind_of = build_kind(node.type)
    titles_of = [(build(body.title), body.title.location) for body in node.bodies]
    parameters_of = [build_parameters(body.attributes, node.location) for body in node.bodies]
    location, virtual, exported = node.location, node.virtual, node.exported

    def declare_all(scope: Scope) -> list[ResourceType]:
        kind = kind_of(scope)
        titles = [title(scope) for title, _ in titles_of]
        if len(titles) == 1 and type(titles[0]) is str and titles[0]:
            declarations = [(titles[0], *parameters_of[0](scope))]
        else:
            declarations = expand(titles, scope)
        try:
            return [
                declare(kind, title, scope, location, values, places, virtual, exported).reference
                for title, values, places in declarations
            ]
        except PushcmError as problem:
            raise placed(problem, location) from None

    def expand(titles: list[Value], scope: Scope) -> list[tuple[str, Value, Value]]:
        """Each title with its body's attributes, over those of the body titled `default`."""
        body_of: dict[Value, int] = {}
        for index, given in enumerate(titles):
            for title in flatten([given]):
                _check_title(title, titles_of[index][1], node.location, body_of)
                body_of[title] = index
        bodies = [parameters(scope) for parameters in parameters_of]
        values, places = bodies[body_of.pop(DEFAULT)] if DEFAULT in body_of else ({}, {})
        return [
            (title, values | bodies[index][0], places | bodies[index][1])
            for title, index in body_of.items()
        ]

    return declare_all


def _check_title(title: Value, at: Location, expression: Location, used: dict[Value, int]) -> None:
    if title is not DEFAULT and not (isinstance(title, str) and title):
        got = "an empty one" if title == "" else type_label(title)
        raise error("invalid-title", f"a title must be a String, not {got}", at)
    if title in used:
        message = f"the title '{to_string(title)}' is used twice in this resource expression"
        raise error("duplicate-resource", message, expression)


@builds(tree.ResourceDefaults)
def _defaults(node: tree.ResourceDefaults) -> Evaluate:
    kind_of, settings_of = build_kind(node.type), build_settings(node.attributes, node.location)

    def set_defaults(scope: Scope) -> Value:
        kind, container = kind_of(scope), scope.container
        if kind is CLASS:
            raise error("class-defaults", "classes cannot have resource defaults", node.location)
        defaults = container.defaults.setdefault(kind.name, {})
        scope.compilation.types_with_defaults.add(kind.name)
        for name, value, location, _ in settings_of(scope):
            if name in defaults:
                message = f"this scope already has a default for '{name}' of {kind.name}"
                notes = [Note("it is set here", defaults[name].location)]
                raise error("duplicate-default", message, location, notes=notes)
            defaults[name] = Default(value, location, container)
        return ResourceType(kind.name)

    return set_defaults


@builds(tree.ResourceOverride)
def _override(node: tree.ResourceOverride) -> Evaluate:
    target, settings_of = build(node.target), build_settings(node.attributes, node.location)

    def override(scope: Scope) -> Value:
        references = target(scope)
        change = Override(settings_of(scope), scope.container, node.location)
        for reference in flatten([references]):
            if not isinstance(reference, ResourceType) or not reference.type_name:
                message = f"only resources can be overridden, and not {to_string(reference)}"
                raise error("illegal-override", message, node.location)
            if key := key_of(reference):
                scope.compilation.overrides.add(key, change)
            else:
                raise error("illegal-override", f"{reference} has no title", node.location)
        return references

    return override
