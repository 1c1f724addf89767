"""`fail`, and the functions that log. A logged message becomes one of the catalog's warnings."""

from __future__ import annotations

from typing import NoReturn

from pushcm.compiler.functions.api import Context, Function, function
from pushcm.diagnostics import error
from pushcm.language.conversion import ruby_to_s, to_string
from pushcm.language.values import Value


@function("Any")
def fail(*parts: Value) -> NoReturn:
    raise error("failed", " ".join(map(ruby_to_s, parts)) or "fail() was called")


def _logger(level: str) -> Function:
    def log(*parts: Value, context: Context) -> None:
        context.log(level, " ".join(map(to_string, parts)))

    return function("Any", name=level)(log)


alert = _logger("alert")
crit = _logger("crit")
debug = _logger("debug")
emerg = _logger("emerg")
err = _logger("err")
info = _logger("info")
notice = _logger("notice")
warning = _logger("warning")
