"""`tree_each`: walks nested arrays, hashes and objects."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from pushcm.compiler.functions.api import Block, Break, function, function_error
from pushcm.language.values import Iterator, Record, Value, entries

_OPTIONS = """Struct[{
    container_type => Optional[Type],
    include_root => Optional[Boolean],
    include_containers => Optional[Boolean],
    include_values => Optional[Boolean],
    include_refs => Optional[Boolean],
    order => Optional[Enum[depth_first, breadth_first]],
}]"""


@function("Variant[Iterator, Array, Hash, Object]", _OPTIONS, block_arity=(1, 2))
def tree_each(tree: Value, options: Value = None, *, block: Block | None = None) -> Value:
    options = options or {}
    if options.get("include_containers") is False and options.get("include_values") is False:
        raise function_error("'include_containers' and 'include_values' cannot both be false")
    if block is None:
        return Iterator(lambda: _visits(tree, options))
    with suppress(Break):
        for path, value in _visits(tree, options):
            if block.parameter_count == 1 and not block.captures_rest:
                block(value)
            else:
                block(path, value)
    return tree


def _visits(tree: Value, options: dict[str, Value]) -> Iterable[list[Value]]:
    """Each `[path, value]` that the options ask for."""
    container_type = options.get("container_type")
    pending: deque[list[Value]] = deque([[[], tree]])
    while pending:
        path, value = visit = pending.popleft()
        is_container = isinstance(value, list | dict | Record | Iterator) and (
            container_type is None or container_type.is_instance(value)
        )
        wanted = options.get("include_containers" if is_container else "include_values")
        if wanted is not False and (path or options.get("include_root") is not False):
            yield visit
        children = [[[*path, key], child] for key, child in _members(value)] if is_container else []
        if options.get("order") == "breadth_first":
            pending.extend(children)
        else:
            pending.extendleft(reversed(children))


def _members(container: Value) -> Iterable[Iterable[Value]]:
    if isinstance(container, Record):
        return container.attributes.items()
    if isinstance(container, dict):
        return entries(container)
    return enumerate(container.produce() if isinstance(container, Iterator) else container)
