"""Hiding secrets by where they came from: any text that holds one is not shown."""

from __future__ import annotations

import json
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from pushcm.catalog import Catalog, Data, Edge, Resource
from pushcm.diagnostics import Diagnostic, Note

REDACTED = "[redacted]"
#: A shorter secret is sought only as a whole word, or it would blot out letters everywhere.
SHORTEST_FRAGMENT = 4

#: A line of a key or a certificate, which gives it away however it is indented or joined.
_KEY_LINE = re.compile(r"^[ \t]*([A-Za-z0-9+/=]{20,})\r?$", re.MULTILINE)


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = frozenset(filter(None, secrets))
        spellings = {spelling for secret in self._secrets for spelling in _spellings(secret)}
        # Longest first, so that a secret within another does not leave the rest of that one bare.
        ordered = sorted(spellings, key=lambda spelling: (-len(spelling), spelling))
        self._fragments = [each for each in ordered if len(each) >= SHORTEST_FRAGMENT]
        words = "|".join(map(re.escape, ordered[len(self._fragments) :]))
        self._words = re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])") if words else None

    def text(self, text: str) -> str:
        pieces = [text]
        for fragment in self._fragments:
            if fragment in text:
                pieces = [part for piece in pieces for part in piece.split(fragment)]
        if self._words:
            pieces = [part for piece in pieces for part in self._words.split(piece)]
        return REDACTED.join(pieces)

    def finds_secret(self, value: Data) -> bool:
        if isinstance(value, str):
            found = any(map(value.__contains__, self._fragments))
            return found or bool(self._words and self._words.search(value))
        if isinstance(value, dict):
            sensitive = value.get("__ptype") == "Sensitive"
            return sensitive or any(map(self.finds_secret, _parts(value)))
        if isinstance(value, list):
            return any(map(self.finds_secret, value))
        return type(value) in (int, float) and str(value) in self._secrets

    def found_in(self, value: Data) -> frozenset[str]:
        """Those of the secrets that some text within the value holds."""
        if not self._secrets:
            return frozenset()
        text = "\0".join(_texts(value))
        return frozenset(
            secret for secret in self._secrets if Redactor([secret]).finds_secret(text)
        )

    def secret_parameters(self, resource: Resource) -> set[str]:
        found = [
            name
            for name, value in resource.parameters.items()
            if (self._secrets or type(value) is not str) and self.finds_secret(value)
        ]
        return {*resource.sensitive_parameters, *found}

    def resource(self, resource: Resource) -> Resource:
        """A parameter that holds a secret is hidden whole, as its other text may give it away."""
        hidden = self.secret_parameters(resource)
        if not hidden and not self._secrets:
            return resource
        title, tags = self.text(resource.title), self._open_tags(resource.tags)
        if not hidden and title == resource.title and len(tags) == len(resource.tags):
            return resource
        parameters = resource.parameters | dict.fromkeys(hidden, REDACTED)
        return replace(resource, title=title, parameters=parameters, tags=tuple(tags))

    def _open_tags(self, tags: Sequence[str]) -> list[str]:
        """A title becomes a tag, in lower case, on all that its resource contains."""
        if not self._lower_case.finds_secret("\0".join(tags)):
            return list(tags)
        return [tag for tag in tags if not self._lower_case.finds_secret(tag)]

    @cached_property
    def _lower_case(self) -> Redactor:
        return Redactor(secret.lower() for secret in self._secrets)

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
            tags=self._open_tags(catalog.tags),
            edges=_with_names(catalog.edges, renamed) if renamed else catalog.edges,
            exports=[self.resource(resource) for resource in catalog.exports],
            warnings=[self.diagnostic(warning) for warning in catalog.warnings],
        )

    def diagnostic(self, problem: Diagnostic) -> Diagnostic:
        def notes(found: tuple[Note, ...]) -> tuple[Note, ...]:
            return tuple(note._replace(message=self.text(note.message)) for note in found)

        if not self._secrets:
            return problem
        return problem._replace(
            excerpt="" if self._is_spelt_in(problem.source_line()) else problem.excerpt,
            message=self.text(problem.message),
            hint=problem.hint and self.text(problem.hint),
            notes=notes(problem.notes),
            stack=notes(problem.stack),
        )

    def _is_spelt_in(self, source: str) -> bool:
        """Whether a line of a manifest or of data has a secret, or is one line of one."""
        line = source.strip()
        within = len(line) >= SHORTEST_FRAGMENT and any(line in each for each in self._secrets)
        firsts_and_lasts = (each.strip().split("\n") for each in self._secrets)
        ends = {end for lines in firsts_and_lasts for end in (lines[0], lines[-1])}
        return within or self.finds_secret(line) or Redactor(ends).finds_secret(line)


def _with_names(edges: list[Edge], renamed: dict[str, str]) -> list[Edge]:
    return [Edge(*(renamed.get(ref, ref) for ref in edge)) for edge in edges]


def _spellings(secret: str) -> set[str]:
    """The secret, and the forms in which messages and data formats quote it."""
    escaped = json.dumps(secret, ensure_ascii=False)[1:-1]
    return {
        secret,
        secret.strip() or secret,
        escaped,
        re.sub(r"#(?=[{$@])", r"\\#", escaped),  # Ruby's `inspect`
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
        secret.replace("\\", "\\\\").replace("'", "\\'"),
        *_KEY_LINE.findall(secret),
    }


def _parts(value: dict[str, Data]) -> list[Data]:
    match value:
        case {"__ptype": "Binary", "__pvalue": str(encoded)}:
            with suppress(ValueError):
                return [encoded, b64decode(encoded).decode(errors="surrogateescape")]
    return [*value, *value.values()]


def _texts(value: Data) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in _parts(value) if isinstance(value, dict) else value:
            yield from _texts(inner)
    else:
        yield str(value)
