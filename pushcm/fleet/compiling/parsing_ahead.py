"""Fills an empty parse cache on a spare core, with the manifests that a compile is likely to need.

Parsing is half of a first compile. A wrong guess changes nothing, as the compile finds its files
for itself, and takes a tree only if that was made from the same text.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pushcm import user_cache
from pushcm.compiler import Compiler
from pushcm.diagnostics import PushcmError
from pushcm.language import tree
from pushcm.site import Node


@contextmanager
def parsing_ahead(compiler: Compiler, node: Node) -> Iterator[None]:
    """It forks, so the process must have only one thread."""
    user_cache.signing_key()  # Or each process might make its own.
    child = None
    with suppress(OSError):  # The compile can do without.
        child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.nice(5)
            _parse_what_is_named(compiler, node)
        finally:
            os._exit(0)
    try:
        yield
    finally:
        if child:
            with suppress(ProcessLookupError, ChildProcessError):  # SIGCHLD may be ignored.
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _parse_what_is_named(compiler: Compiler, node: Node) -> None:
    """Depth first, as the compile goes."""
    seen = set()

    def parse(path: str) -> None:
        if path not in seen:
            seen.add(path)
            with suppress(PushcmError):  # The compile says so, if it needs that file.
                for folder, name in _names(compiler.trees.manifest(path)):
                    follow(folder, name)

    def follow(folder: str, name: str) -> None:
        module, *below = name.lower().removeprefix("::").split("::")
        if module in compiler.modules:
            parse(f"{compiler.modules[module]}/{folder}/{'/'.join(below) or 'init'}.pp")

    for path in compiler.site.manifests:
        parse(str(path))
    for name in node.classification.classes:
        follow("manifests", name)


def _names(node: tree.Node) -> Iterator[tuple[str, str]]:
    """The classes, defined types and aliases that code names, each with a module's folder."""
    named: list[tree.Node] = []
    match node:
        case tree.TypeName(value=alias):
            yield "types", alias
        case tree.ClassDefinition(parent=str(parent)):
            yield "manifests", parent
        case tree.Call(name="include" | "contain" | "require"):
            named += node.arguments
        case tree.Resource(type=tree.Name(value="class")):
            named += [body.title for body in node.bodies]
        case tree.Resource():
            named.append(node.type)
    for each in named:
        if isinstance(each, tree.Name | tree.String):
            yield "manifests", each.value
    for child in node.children():
        yield from _names(child)
