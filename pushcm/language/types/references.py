"""References to resources and classes, which are types: `File['/a']` is a subtype of `File`."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache

from pushcm.language.types.base import Assumed, Type, Word
from pushcm.language.values import Value


@lru_cache(maxsize=4096)
def capitalize_name(name: str) -> str:
    """`apache::vhost` as `Apache::Vhost`."""
    return "::".join([segment.capitalize() for segment in name.removeprefix("::").split("::")])


class CatalogEntryType(Type):
    __slots__ = ()
    name = "CatalogEntry"

    def covers(self, other: Type, assumed: Assumed) -> bool:
        return isinstance(other, CatalogEntryType)


class ResourceType(CatalogEntryType):
    __slots__ = ("name", "title", "type_name")

    def __init__(self, type_name: str | None = None, title: str | None = None) -> None:
        self.type_name = capitalize_name(type_name) if type_name else None
        self.title = title
        self.name = self.type_name or "Resource"

    def covers(self, other: Type, assumed: Assumed) -> bool:
        return (
            isinstance(other, ResourceType)
            and self.type_name in (None, other.type_name)
            and self.title in (None, other.title)
        )

    def arguments(self) -> list[Value]:
        return [] if self.title is None else [self.title]

    def identity(self) -> Hashable:
        return self.type_name, self.title


class ClassType(CatalogEntryType):
    __slots__ = ("class_name",)
    name = "Class"

    def __init__(self, class_name: str | None = None) -> None:
        self.class_name = class_name and class_name.lower().removeprefix("::")

    def covers(self, other: Type, assumed: Assumed) -> bool:
        return isinstance(other, ClassType) and self.class_name in (None, other.class_name)

    def arguments(self) -> list[Value]:
        return [] if self.class_name is None else [Word(self.class_name)]

    def identity(self) -> Hashable:
        return self.class_name


def reference_text(value: Value) -> str | None:
    """`File[/a]` or `Class[A::B]`, as a catalog writes it, if the value refers to resources."""
    if isinstance(value, ResourceType) and value.type_name:
        title = value.title or ""
        return f"{value.name}[{capitalize_name(title) if value.name == 'Class' else title}]"
    if isinstance(value, ClassType) and value.class_name is not None:
        return f"Class[{capitalize_name(value.class_name)}]"
    return None
