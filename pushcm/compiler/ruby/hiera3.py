"""Hiera backends of version 3: a class in a module's `lib/hiera/backend/NAME_backend.rb`."""

from __future__ import annotations

from typing import Literal

from pushcm.compiler.context import Context
from pushcm.diagnostics import Location, error
from pushcm.language.values import Record, Value


def lookup(
    context: Context,
    backend: str,
    config: dict[str, Value],
    key: str,
    lookup_context: Record,
    resolution: Literal["array", "hash"] | None = None,
) -> list[Value]:
    """The key's value in a list, which is empty if the backend lacks the key.

    `config` is the whole version 3 file. The backend walks its hierarchy, and merges, by itself.
    """
    file = f"hiera/backend/{backend}_backend.rb"
    path = context.ruby.code.find(file)
    if path is None:
        raise error("unknown-hiera-backend", f"no module has the Hiera backend lib/{file}")
    request = ["hiera3_lookup", backend, path, config, key, resolution, lookup_context]
    found: list[Value] = context.ruby.request(
        context, request, f"the {backend} backend", Location(path)
    )
    return found
