"""Checks the inventory's connection settings, which end up as arguments of programs."""

from __future__ import annotations

import re
from collections.abc import Callable

from pushcm.catalog import Data
from pushcm.site.entries import Entry


def _address(entry: Entry) -> str:
    if not re.fullmatch(r"[\w:][\w.:%-]*", text := entry.text()):
        raise entry.invalid(f"{text!r} is not a host name or an IP address")
    if text.count(":") == 1:
        raise entry.invalid(f"the address {text!r} holds a port", "give the port as 'port'")
    return text


def _port(entry: Entry) -> int:
    text = str(entry.value)
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 0 < int(text) < 65536:
        raise entry.invalid(f"{entry.label} must be a number from 1 to 65535")
    return int(text)


def _user(entry: Entry) -> str:
    if not re.fullmatch(r"\w[\w.@\\+-]*\$?", text := entry.text()):
        raise entry.invalid(f"{text!r} is not a valid user name")
    return text


def _python(entry: Entry) -> str:
    text = entry.text()
    if text.startswith("-") or not text.isprintable():
        raise entry.invalid(f"{text!r} is not the name or the path of a program")
    return text


CONNECTION_READERS: dict[str, Callable[[Entry], Data]] = {
    "address": _address,
    "port": _port,
    "user": _user,
    "sudo": Entry.flag,
    "python": _python,
}
