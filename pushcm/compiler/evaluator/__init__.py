"""Turns syntax trees into closures, once for a process. A closure takes a scope and gives a value.

Each module below registers the builders of some kinds of node with `build`.
"""

from pushcm.compiler.evaluator import (  # noqa: F401
    arrows,
    calls,
    collection,
    conditionals,
    literals,
    operations,
    rendering,
    resources,
    variables,
)
from pushcm.compiler.evaluator.building import Evaluate, build, build_body
from pushcm.compiler.evaluator.named_parameters import NamedParameters

__all__ = ["Evaluate", "NamedParameters", "build", "build_body"]
