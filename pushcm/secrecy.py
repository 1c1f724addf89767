"""Hiding secrets by where they came from: any text that holds one is not shown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pushcm.catalog import Catalog, Data, Edge, Resource
from pushcm.diagnostics import Diagnostic, Note

REDACTED = "[redacted]"


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        # Longest first, so that a secret within another does not leave the rest of that one bare.
        self._secrets = sorted(filter(None, secrets), key=lambda secret: (-len(secret), secret))

    def text(self, text: str) -> str:
        pieces = [text]
        for secret in self._secrets:
            if secret in text:
                pieces = [part for piece in pieces for part in piece.split(secret)]
        return REDACTED.join(pieces)

    def finds_secret(self, value: Data) -> bool:
        if isinstance(value, str):
            return any(secret in value for secret in self._secrets)
        if isinstance(value, dict):
            sensitive = value.get("__ptype") == "Sensitive"
            return sensitive or any(map(self.finds_secret, [*value, *value.values()]))
        if isinstance(value, list):
            return any(map(self.finds_secret, value))
        return type(value) in (int, float) and str(value) in self._secrets

    def found_in(self, value: Data) -> frozenset[str]:
        """Those of the secrets that some text within the value holds."""
        if not self._secrets:
            return frozenset()
        text = "\0".join(_texts(value))
        return frozenset(secret for secret in self._secrets if secret in text)

    def secret_parameters(self, resource: Resource) -> set[str]:
        found = (name for name, value in resource.parameters.items() if self.finds_secret(value))
        return {*resource.sensitive_parameters, *found}

    def resource(self, resource: Resource) -> Resource:
        """A parameter that holds a secret is hidden whole, as its other text may give it away."""
        hidden = self.secret_parameters(resource)
        parameters = resource.parameters | dict.fromkeys(hidden, REDACTED)
        title = self.text(resource.title)
        tags = resource.tags
        if title != resource.title:  # A title is also a tag, in lower case.
            tags = tuple(tag for tag in tags if tag not in resource.title.lower())
        return replace(resource, title=title, parameters=parameters, tags=tags)

    def catalog(self, catalog: Catalog) -> Catalog:
        resources = [self.resource(resource) for resource in catalog.resources]
        renamed = {
            old.ref: new.ref
            for old, new in zip(catalog.resources, resources, strict=True)
            if old.title != new.title
        }
        return replace(
            catalog,
            resources=resources,
            edges=[Edge(*(renamed.get(ref, ref) for ref in edge)) for edge in catalog.edges],
            exports=[self.resource(resource) for resource in catalog.exports],
            warnings=[self.diagnostic(warning) for warning in catalog.warnings],
        )

    def diagnostic(self, problem: Diagnostic) -> Diagnostic:
        def notes(found: tuple[Note, ...]) -> tuple[Note, ...]:
            return tuple(note._replace(message=self.text(note.message)) for note in found)

        return problem._replace(
            message=self.text(problem.message),
            hint=problem.hint and self.text(problem.hint),
            notes=notes(problem.notes),
            stack=notes(problem.stack),
        )


def _texts(value: Data) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(inner)
    else:
        yield str(value)
