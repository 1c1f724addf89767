"""What a lookup found, and how."""

from __future__ import annotations

from typing import Literal, NamedTuple

from pushcm.diagnostics import Location
from pushcm.language.values import Value


class Found(NamedTuple):
    value: Value
    #: The key's line in a data file. For a merged value, that of the highest level.
    location: Location | None = None


class Step(NamedTuple):
    """One file, or one call of a backend, that a lookup tried."""

    #: "global", "environment", "module NAME" or "module NAME defaults".
    layer: str
    #: The `name` of the hierarchy's level.
    level: str
    #: A path, a URI or a function's name.
    source: str
    outcome: Literal["found", "no such key", "no such file"]
    value: Value = None
    location: Location | None = None


class Explanation(NamedTuple):
    """A recorded lookup. Its values may hold secrets."""

    key: str
    found: bool
    value: Value
    #: The merge strategy's name.
    strategy: str
    #: From the highest priority down.
    steps: tuple[Step, ...]
    #: Where the value was found, as in `Found`.
    location: Location | None = None
