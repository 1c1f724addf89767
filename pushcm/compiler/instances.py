"""Giving a class or a defined type's instance its parameters, and running its body."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pushcm.catalog import METAPARAMETERS
from pushcm.compiler import hiera
from pushcm.compiler.context import Context
from pushcm.compiler.failures import Jump, reached_from
from pushcm.compiler.resource import Declared, SetBy, as_passed
from pushcm.compiler.scope import Container, Scope
from pushcm.diagnostics import PushcmError
from pushcm.language.values import Value

if TYPE_CHECKING:
    from pushcm.compiler.compilation import Compilation
    from pushcm.compiler.definitions import Definition

_BUILT_IN_PARAMETERS = METAPARAMETERS | {"name"}
_BY_DEFAULT = SetBy("parameter default")
_BY_HIERA = SetBy("hiera")


def enclosing_scope(caller: Scope) -> Scope:
    """The node or top scope that is seen by what `caller` declares."""
    return caller.container.outer or caller


def evaluate_waiting(compilation: Compilation) -> bool:
    """Evaluates one generation of instances, and says whether there was any."""
    table = compilation.resources
    ready = [each for each in table.waiting if not each.evaluated and not each.virtual]
    table.waiting = [each for each in table.waiting if each.virtual]
    for resource in ready:
        caller = resource.container
        if resource.evaluated or caller is None:
            continue
        try:
            if definition := resource.kind.definition:
                resource.evaluated = True
                resource.take_container_tags()
                outer = enclosing_scope(caller.scope)
                container = Container(compilation, resource, definition, caller, outer)
                bind_parameters(container, definition, resource.given_title)
                run_body(container, definition)
            else:
                compilation.classes.evaluate(resource, caller.scope)
        except PushcmError as problem:
            raise reached_from(problem, resource.declared_through()) from None
    return bool(ready)


def bind_parameters(container: Container, definition: Definition, title: Value) -> None:
    resource, scope, signature = container.resource, container.scope, definition.signature
    variables = scope.variables
    # Hiera sees these two when it looks up a parameter, but not the title.
    variables["module_name"] = definition.module_name
    variables["caller_module_name"] = (container.caller and container.caller.module_name) or ""
    given = signature.without_undefs(resource.parameters)
    if resource.type == "Class" and signature.names:
        given |= _from_hiera(resource, definition, scope)
    signature.check_names(given, resource, _BUILT_IN_PARAMETERS)
    for name, value in given.items():
        if type(value) is not str and type(value) is not bool:
            given[name] = as_passed(value)
    if given.get("name") is None:
        given["name"] = title
    variables["title"] = title
    for name, value in signature.bind(given, scope, resource).items():
        resource.parameters[name] = value
        resource.locations[name] = signature.locations[name]
        resource.set_by[name] = _BY_DEFAULT
    if "tag" in signature.locations:
        resource.tag(variables["tag"], resource.place_of("tag"))


def run_body(container: Container, definition: Definition) -> None:
    try:  # noqa: SIM105 - `suppress` would cost a microsecond for each instance
        definition.body(container.scope)
    except Jump:
        pass


def check_unevaluated(resource: Declared, definition: Definition, scope: Scope) -> None:
    """A virtual or exported instance must have valid parameters too."""
    signature = definition.signature
    given = signature.without_undefs(resource.parameters)
    signature.check_names(given, resource, _BUILT_IN_PARAMETERS)
    signature.check_types(as_passed(given), scope, resource)


def _from_hiera(resource: Declared, definition: Definition, scope: Scope) -> dict[str, Value]:
    context = Context(scope, resource.location)
    found = {}
    for parameter in definition.parameters:
        name = parameter.name
        if resource.parameters.get(name) is None:
            answer = hiera.class_parameter(context, f"{definition.name}::{name}")
            if answer is not None and (answer.value is not None or parameter.default is None):
                found[name] = answer.value
                resource.set(name, answer.value, answer.location, _BY_HIERA)
    return found
