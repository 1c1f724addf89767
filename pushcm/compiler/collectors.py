"""`<| |>`, `<<| |>>` and `realize`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pushcm.compiler.exports import Exports
from pushcm.compiler.overrides import Override, Setting
from pushcm.compiler.queries import Query
from pushcm.compiler.resource import Declared, Key
from pushcm.compiler.resource_kinds import ResourceKind
from pushcm.compiler.scope import Scope
from pushcm.diagnostics import Location

if TYPE_CHECKING:
    from pushcm.compiler.compilation import Compilation


@dataclass(slots=True, eq=False)
class Collector:
    kind: ResourceKind
    query: Query | None
    settings: list[Setting]
    exported: bool
    scope: Scope
    location: Location
    #: An ordered set.
    collected: dict[Declared, None] = field(default_factory=dict)


class Collectors:
    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self.all: list[Collector] = []
        #: What `realize` has named and not found yet.
        self.wanted: list[tuple[Key, Location | None]] = []
        self.exports = Exports(compilation)

    def collect_local(self) -> bool:
        """One round, which says whether it found anything new."""
        found = self._realize()
        for collector in self.all:
            if not collector.exported:
                query, seen = collector.query, collector.collected
                new = [
                    resource
                    for resource in self._compilation.resources.of_type(collector.kind.name)
                    if resource not in seen and (query is None or query.matches(resource))
                ]
                found |= self._take(collector, new)
        return found

    def collect_exported(self) -> bool:
        found = False
        for collector in self.all:
            if collector.exported:
                found |= self._take(collector, self.exports.collect(collector))
        return found

    def finish(self) -> None:
        for key, location in self.wanted:
            self._compilation.find_or_fail(key, "to realize", location)
        self.exports.warn_of_unexpanded([each for each in self.all if each.exported])

    def _realize(self) -> bool:
        wanted, self.wanted = self.wanted, []
        for key, location in wanted:
            if resource := self._compilation.resources.find(*key):
                resource.virtual = False
            else:
                self.wanted.append((key, location))
        return len(self.wanted) < len(wanted)

    def _take(self, collector: Collector, resources: list[Declared]) -> bool:
        if not resources:
            return False
        for resource in resources:
            resource.virtual = False
            collector.collected[resource] = None
        if collector.settings:
            self._override(collector, resources)
        return True

    def _override(self, collector: Collector, resources: Iterable[Declared]) -> None:
        container = collector.scope.container
        # A quirk of Puppet's: the resource defaults in force at the collector override too.
        named = {setting.name for setting in collector.settings}
        settings = collector.settings + [
            Setting(name, default.value, default.location)
            for name, default in container.defaults_for(collector.kind.name).items()
            if name not in named
        ]
        override = Override(settings, container, collector.location, by_collector=True)
        for resource in resources:
            self._compilation.overrides.apply(resource, override)
