"""The tidy form that the target of an alias takes, with like members of a Variant joined."""

from __future__ import annotations

from collections.abc import Callable

from pushcm.language.types.base import (
    UNDEF,
    NotUndefType,
    OptionalType,
    SizedType,
    Type,
    VariantType,
    variant,
)
from pushcm.language.types.scalars import EnumType, FloatType, IntegerType, PatternType, RangeType


def normalized(type_: Type) -> Type:
    type_ = type_.mapped(normalized)
    if isinstance(type_, VariantType) and type_.members:
        return _joined(list(type_.members))
    if isinstance(type_, OptionalType) and isinstance(type_.inner, OptionalType | NotUndefType):
        return OptionalType(type_.inner.inner) if type_.inner.inner else type_
    if isinstance(type_, NotUndefType) and isinstance(type_.inner, OptionalType):
        return NotUndefType(type_.inner.inner) if type_.inner.inner else type_
    if isinstance(type_, NotUndefType) and isinstance(
        type_.inner, SizedType | RangeType | EnumType
    ):
        return type_.inner
    return type_


def _joined(members: list[Type]) -> Type:
    if any(it is UNDEF or (isinstance(it, OptionalType) and it.inner) for it in members):
        present = [it.inner or it if isinstance(it, OptionalType) else it for it in members]
        return OptionalType(normalized(variant(it for it in present if it is not UNDEF)))
    enums = [it for it in members if isinstance(it, EnumType) and it.values and not it.ignores_case]
    if len(enums) > 1:
        members = [it for it in members if it not in enums]
        members.append(EnumType(value for enum in enums for value in enum.values))
    patterns = [it for it in members if isinstance(it, PatternType) and it.regexps]
    if len(patterns) > 1:
        members = [it for it in members if it not in patterns]
        members.append(PatternType(regexp for it in patterns for regexp in it.regexps))
    for kind, gap in ((IntegerType, 1), (FloatType, 0)):
        ranges: list[RangeType] = [it for it in members if isinstance(it, kind)]
        if len(ranges) > 1:
            members = [*_joined_ranges(ranges, gap), *(it for it in members if it not in ranges)]
    return variant(members)


def _joined_ranges(ranges: list[RangeType], gap: int) -> list[RangeType]:
    joined: list[RangeType] = []
    for current in reversed(ranges):
        touching = [
            it for it in joined if _reaches(it, current, gap) and _reaches(current, it, gap)
        ]
        joined = [it for it in joined if it not in touching]
        touching.append(current)
        least = _extreme(min, [it.min for it in touching])
        joined.append(type(current)(least, _extreme(max, [it.max for it in touching])))
    return joined


def _reaches(low: RangeType, high: RangeType, gap: int) -> bool:
    return low.max is None or high.min is None or bool(high.min <= low.max + gap)


def _extreme(pick: Callable[[list[float]], float], limits: list[float]) -> float | None:
    return None if None in limits else pick(limits)
