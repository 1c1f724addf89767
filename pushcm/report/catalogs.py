"""A catalog, written much as a manifest is."""

from __future__ import annotations

import json
from collections.abc import Iterator

from pushcm.catalog import Catalog, Data, Resource
from pushcm.report.wording import counted


def catalog_text(catalog: Catalog) -> str:
    shown = [resource for resource in catalog.resources if resource.kind == "native"]
    shown += [export for export in catalog.exports if export.kind != "native"]
    classes = [name for name in catalog.classes if name != "settings"]
    lines = [f"# {catalog.name}: {counted(len(shown), 'resource')}"]
    if classes:
        lines.append(f"# classes: {', '.join(classes)}")
    for resource in shown:
        lines += ["", *_declaration(resource)]
    return "\n".join(lines) + "\n"


def _declaration(resource: Resource) -> Iterator[str]:
    origin = f"collected from {resource.collected_from}" if resource.collected_from else ""
    comment = ", ".join(filter(None, [str(resource.location or ""), origin]))
    opening = f"{'@@' * resource.exported}{resource.type.lower()} {{ {_literal(resource.title)}:"
    yield f"{opening}  # {comment}" if comment else opening
    width = max(map(len, resource.parameters), default=0)
    for name, value in resource.parameters.items():
        if isinstance(value, str) and "\n" in value.removesuffix("\n"):
            yield f"  {name:{width}} =>"
            yield from (f"    | {line}" for line in value.removesuffix("\n").split("\n"))
        else:
            yield f"  {name:{width}} => {_literal(value)},"
    yield "}"


def _literal(value: Data) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(", ", " => "))
