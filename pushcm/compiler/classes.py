"""Declaring classes, by `include` or like a resource, and evaluating them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pushcm.catalog import Edge
from pushcm.compiler import top_scope
from pushcm.compiler.failures import reached_from
from pushcm.compiler.instances import bind_parameters, enclosing_scope, run_body
from pushcm.compiler.resource import Declared, SetBy
from pushcm.compiler.resource_kinds import CLASS
from pushcm.compiler.scope import Container, Scope
from pushcm.diagnostics import Location, PushcmError, did_you_mean, error
from pushcm.language.types import capitalize_name
from pushcm.language.values import Value

if TYPE_CHECKING:
    from pushcm.compiler.compilation import Compilation
    from pushcm.compiler.definitions import Definition


class Classes:
    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self._definitions = compilation.compiler.definitions
        self._declared: dict[str, Declared] = {}
        #: The classes whose evaluation has started.
        self.containers: dict[str, Container] = {}
        #: An ordered set of those, and of the node.
        self.names: dict[str, None] = {}
        #: Where each class includes or declares another.
        self.includes: dict[Edge, Location] = {}

    def include(
        self, names: Iterable[str], scope: Scope, location: Location | None
    ) -> list[Declared]:
        """Adds all the classes to the catalog before it evaluates any."""
        resources = [self._ensure(name, scope.container, location) for name in names]
        for resource in resources:
            self.enter(resource, scope, location)
        return resources

    def enter(self, resource: Declared, scope: Scope, location: Location | None) -> None:
        """Notes that the scope asks for the class, and evaluates it unless that has begun."""
        includer = scope.container.resource
        if location and includer.type == "Class":
            self.includes.setdefault(Edge(includer.ref, resource.ref), location)
        if not resource.evaluated:
            self.evaluate(resource, scope)

    def declare(
        self,
        name: str,
        container: Container,
        location: Location | None,
        parameters: dict[str, Value],
        locations: dict[str, Location],
    ) -> Declared:
        """Adds the class, and the classes that it inherits, without evaluating them."""
        name = name.lower().removeprefix("::")
        definition = self._find(name, location)
        for ancestor in reversed(self._ancestors(definition)):
            self._ensure(ancestor.name, container, location)
        resource = Declared(
            CLASS, capitalize_name(name), container, location, parameters, locations
        )
        self._compilation.resources.add(resource)
        self._declared[name] = resource
        self._compilation.tags |= resource.tags
        return resource

    def add_from_classification(self, scope: Scope) -> None:
        """Those with parameters come first, so that no other can include them too early."""
        node = self._compilation.node
        given = node.classification
        for name in sorted(given.classes, key=lambda name: not given.classes[name]):
            origin = given.class_origin(name)
            location = origin.location if origin else None
            if parameters := top_scope.class_parameters(node, name):
                origins = {key: given.parameter_origin(name, key) for key in parameters}
                locations = {key: by.location for key, by in origins.items() if by and by.location}
                self.declare(name, scope.container, location, parameters, locations)
            else:
                self._ensure(name, scope.container, location)

    def evaluate(self, resource: Declared, caller: Scope) -> None:
        try:
            self._evaluate(resource, caller)
        except PushcmError as problem:
            raise reached_from(problem, [next(resource.declared_through())]) from None

    def _evaluate(self, resource: Declared, caller: Scope) -> None:
        resource.evaluated = True
        resource.take_container_tags()
        name = resource.title.lower()
        definition = self._find(name, resource.location)
        includer = resource.container or caller.container
        parent = self._evaluated_parent(definition, caller)
        if parent:
            outer = parent.outer
        else:
            outer = enclosing_scope(caller if caller.container is includer else includer.scope)
        container = Container(
            self._compilation, resource, definition, parent or includer, outer, parent
        )
        self.containers[name] = container
        self.names[name] = None
        bind_parameters(container, definition, name)
        self._assign_stage(resource, includer)
        run_body(container, definition)

    def _evaluated_parent(self, definition: Definition, caller: Scope) -> Container | None:
        if definition.parent is None:
            return None
        parent = self._declared[definition.parent]
        if not parent.evaluated:
            self.evaluate(parent, caller)
        if definition.parent not in self.containers:
            message = (
                f"the class '{definition.name}' inherits '{definition.parent}', "
                "which is still waiting for the class that it inherits"
            )
            raise error("inheritance-loop", message, definition.node.location)
        return self.containers[definition.parent]

    def _assign_stage(self, resource: Declared, includer: Container) -> None:
        name = resource.parameters.get("stage")
        if name is None:
            name = includer.resource.parameters.get("stage") or "main"
            if name != "main":
                place = includer.resource.place_of("stage")
                resource.set("stage", name, place, SetBy("container", includer))
        resources = self._compilation.resources
        stage = resources.find("Stage", name) if isinstance(name, str) else None
        if stage is None:
            message = f"{resource.ref} names the stage '{name}', which is not declared yet"
            hint = did_you_mean(str(name), (stage.title for stage in resources.of_type("Stage")))
            raise error("unknown-stage", message, resource.location, hint=hint)
        self._compilation.class_edges[stage, resource] = None

    def _ensure(self, name: str, container: Container, location: Location | None) -> Declared:
        return self._declared.get(name) or self.declare(name, container, location, {}, {})

    def _ancestors(self, definition: Definition) -> list[Definition]:
        lineage = [definition]
        while name := lineage[-1].parent:
            parent = self._find(name, lineage[-1].node.location)
            if parent in lineage:
                message = f"the class '{name}' inherits itself"
                raise error("inheritance-loop", message, parent.node.location)
            lineage.append(parent)
        return lineage[1:]

    def _find(self, name: str, location: Location | None) -> Definition:
        if definition := self._definitions.host_class(name):
            return definition
        module = name.partition("::")[0]
        if self._definitions.defined_type(name):
            hint: str | None = f"that is a defined type: declare it as `{name} {{ 'TITLE': }}`"
        else:
            hint = did_you_mean(name, set(self._definitions.class_and_define_names()) - {name})
        if not hint and module not in self._compilation.compiler.modules:
            hint = f"there is no module '{module}' in the module path"
        raise error("unknown-class", f"could not find the class '{name}'", location, hint=hint)
