"""The access operator, `value[keys]`."""

from __future__ import annotations

from typing import TypeVar

from pushcm.diagnostics import error
from pushcm.language.literals import parse_number
from pushcm.language.types import Type, parameterize, type_label
from pushcm.language.values import Binary, Value, flatten, hash_key, is_integer

_Sliceable = TypeVar("_Sliceable", str, bytes, list[Value])


def access(value: Value, keys: list[Value]) -> Value:
    if isinstance(value, dict):
        if len(keys) == 1:
            return value.get(hash_key(keys[0]))
        found = [value.get(hash_key(key)) for key in keys]
        return [item for item in found if item is not None] if keys else None
    if isinstance(value, list):
        start, count = _position(value, keys)
        if count is None:
            return value[start] if -len(value) <= start < len(value) else None
        return _slice(value, start, count)
    if isinstance(value, Type):
        return parameterize(value, keys)
    if isinstance(value, str | Binary):
        start, count = _position(value, keys)
        count = 1 if count is None else count
        if isinstance(value, str):
            return _slice(value, start, count)
        return Binary(_slice(value.data, start, count))
    raise error("invalid-operand", f"operator '[]' is not applicable to {type_label(value)}")


def _position(value: Value, keys: list[Value]) -> tuple[int, int | None]:
    if len(keys) == 1 and type(keys[0]) is int:
        return keys[0], None
    keys = flatten(keys)
    numbers: list[Value] = [parse_number(key) if isinstance(key, str) else key for key in keys]
    if len(numbers) not in (1, 2) or not all(map(is_integer, numbers)):
        given = ", ".join(map(type_label, keys)) or "nothing"
        message = f"{type_label(value)}[] takes an Integer index and an optional count, got {given}"
        raise error("invalid-operand", message)
    return numbers[0], numbers[1] if len(numbers) == 2 else None


def _slice(items: _Sliceable, start: int, count: int) -> _Sliceable:
    """A negative count is the position of the last item, counted from the end."""
    if start < 0:
        start += len(items)
    end = start + count if count >= 0 else len(items) + count + 1
    return items[max(start, 0) : max(end, 0)]
