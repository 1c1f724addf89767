"""Chaining arrows, which become `before` and `notify` parameters once every resource is known."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from pushcm.catalog import RELATIONSHIPS, Edge
from pushcm.compiler.collectors import Collector
from pushcm.compiler.resource import Declared, Key, key_of
from pushcm.diagnostics import Location, error
from pushcm.language.conversion import to_string
from pushcm.language.types import ResourceType
from pushcm.language.values import flatten

if TYPE_CHECKING:
    from pushcm.compiler.compilation import Compilation

Operand: TypeAlias = list[Key | Collector]


class Arrow(NamedTuple):
    operator: str
    #: The operands to the left, nearest last. One that proves empty is bridged by the one before.
    left: tuple[Operand, ...]
    right: Operand
    location: Location


class Relationships:
    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self.arrows: list[Arrow] = []
        #: The place of each arrow and `require` call.
        self.places: dict[Edge, Location] = {}

    def finish(self) -> None:
        for operator, lefts, right, location in self.arrows:
            left = next(filter(None, map(_keys, reversed(lefts))), [])
            sources, targets = (left, _keys(right)) if operator[1] == ">" else (_keys(right), left)
            parameter = "notify" if "~" in operator else "before"
            for source, target in product(sources, targets):
                self._connect(source, target, parameter, location)

    def _connect(self, source: Key, target: Key, parameter: str, location: Location) -> None:
        first = self._compilation.find_or_fail(source, "for this relationship", location)
        second = self._compilation.find_or_fail(target, "for this relationship", location)
        current = first.parameters.get(parameter)
        if not isinstance(current, list):
            current = first.parameters[parameter] = [] if current is None else [current]
            first.locations.setdefault(parameter, location)
        # As in Puppet, resources that were given this one array all get the new edge.
        current.append(ResourceType(*target))
        self.places.setdefault(Edge(first.ref, second.ref), location)

    def check_parameters(self, resource: Declared) -> None:
        """Each resource that `require` and its like name must exist, if only as a virtual one."""
        for name in RELATIONSHIPS:
            if name not in resource.parameters:
                continue
            for value in flatten([resource.parameters[name]]):
                key = key_of(value)
                if key is None and value is not None:
                    raise error(
                        "invalid-reference",
                        f"'{to_string(value)}' in the parameter '{name}' of {resource.ref} "
                        "is not a resource reference",
                        resource.place_of(name),
                        notes=resource.notes_beside(name),
                        hint="a reference looks like Package['nginx']",
                    )
                if key and not self._compilation.resources.find(*key):
                    self._compilation.find_or_fail(
                        key,
                        f"in the parameter '{name}' of {resource.ref}",
                        resource.place_of(name),
                        resource.notes_beside(name),
                    )


def _keys(operand: Operand) -> list[Key]:
    keys: list[Key] = []
    for item in operand:
        if isinstance(item, Collector):
            keys += [(resource.type, resource.title) for resource in item.collected]
        else:
            keys.append(item)
    return keys
