"""What ERB templates have rendered. Most give most hosts the same text, which spares Ruby a call.

A text is given again only for the same variables, if its rendering asked the compiler nothing, and
if `shim/purity.rb` finds that the template can depend on nothing else.
"""

from __future__ import annotations

import marshal
from collections.abc import Mapping
from typing import TypeAlias

from pushcm.language.values import Value

MEMORY_BYTES = 8 << 20
#: The last in which equal values have equal bytes: later ones mark what is shared or interned.
_MARSHAL_VERSION = 2

#: A file's path, or else inline source.
Template: TypeAlias = tuple[str | None, str | None]


class Renderings:
    def __init__(self) -> None:
        #: Ruby's verdicts, each sought when a text could first be given again.
        self.is_pure: dict[Template, bool] = {}
        self.texts: dict[bytes, str] = {}
        self._size = 0

    def keep(self, key: bytes, text: str) -> None:
        self._size += len(key) + len(text)
        self.texts[key] = text
        if self._size > MEMORY_BYTES:
            self.texts, self._size = {}, 0


def key_of(template: Template, variables: Mapping[str, Value]) -> bytes | None:
    """None unless the variables are plain data, as marshal refuses every other class."""
    try:
        return marshal.dumps((template, dict(variables)), _MARSHAL_VERSION)
    except ValueError:
        return None
