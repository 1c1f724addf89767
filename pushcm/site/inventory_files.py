"""Reads `inventory.yaml` and `inventory/*.yaml`."""

from __future__ import annotations

import fnmatch
import os
import re
import shlex
from pathlib import Path

from pushcm.diagnostics import Note, error
from pushcm.reading import names_in
from pushcm.site.bolt import is_bolt_inventory, read_bolt_inventory
from pushcm.site.connection import CONNECTION_READERS
from pushcm.site.entries import Entry, read_entry
from pushcm.site.host import RESERVED_VARIABLES, Assigned, Key, Level, Origin
from pushcm.site.inventory import Enc, Inventory
from pushcm.site.levels import Draft, extend_level, read_classes
from pushcm.site.names import expand_ranges

INVENTORY_FILES = ("inventory.yaml", "inventory.yml", "inventory/*.yaml", "inventory/*.yml")

_LEVEL_KEYS = (*CONNECTION_READERS, "classes", "vars", "trusted_extensions")


def read_inventory(root: Path) -> Inventory:
    draft = Draft()
    names = [*names_in(root), *(f"inventory/{name}" for name in names_in(root / "inventory"))]
    for name in sorted(name for files in INVENTORY_FILES for name in fnmatch.filter(names, files)):
        whole = read_entry(root / name)
        if is_bolt_inventory(whole):
            read_bolt_inventory(draft, whole)
        else:
            _read_file(draft, whole, root)
    return draft.finish()


def _read_file(draft: Draft, whole: Entry, root: Path) -> None:
    for key, entry in whole.mapping(("enc", "defaults", "groups", "hosts")).items():
        if key == "defaults":
            extend_level(draft.defaults, _level(entry.mapping(_LEVEL_KEYS), Origin("defaults")))
        elif key == "groups":
            for name, group in entry.mapping().items():
                _read_group(draft, name, group)
        elif key == "hosts":
            _read_hosts(draft, entry)
        elif entry.value is not None:
            enc = Enc(_enc_command(entry, root), entry.location)
            if draft.enc and draft.enc.command != enc.command:
                note = Note("the first is named", draft.enc.location)
                message = "a site can have only one ENC"
                raise error("inventory-conflict", message, entry.location, notes=[note])
            draft.enc = enc


def _read_group(draft: Draft, name: str, entry: Entry) -> None:
    group = draft.group(name, entry.location)
    if isinstance(entry.value, list):
        raise entry.expected("a mapping", "list its hosts under the key 'hosts'")
    entries = entry.mapping(("hosts", "groups", *_LEVEL_KEYS))
    extend_level(group.level, _level(entries, Origin("group", name)))
    if "hosts" in entries:
        _read_hosts(draft, entries["hosts"], name)
    if "groups" in entries:
        group.children |= {child.text(): child.location for child in entries["groups"].items()}


def _read_hosts(draft: Draft, entry: Entry, group: str | None = None) -> None:
    """A list of names and ranges, or a mapping of them to their settings."""
    if isinstance(entry.value, dict):
        patterns = list(entry.mapping().items())
    else:
        patterns = [(item.text(), item._replace(value=None)) for item in entry.items()]
    for pattern, settings in patterns:
        level = _level(settings.mapping(_LEVEL_KEYS), Origin("host", pattern))
        for name in expand_ranges(pattern, settings.location):
            member = draft.member(name, settings.location)
            extend_level(member.level, level)
            if group:
                member.groups[group] = None


def _level(entries: dict[str, Entry], origin: Origin) -> Level:
    found: dict[Key, Entry] = {}
    for key, entry in entries.items():
        if key in CONNECTION_READERS and entry.value is not None:
            found["connection", key] = entry._replace(value=CONNECTION_READERS[key](entry))
        elif key == "classes":
            found |= read_classes(entry)
        elif key == "vars":
            found |= {("variable", _variable(name, e)): e for name, e in entry.mapping().items()}
        elif key == "trusted_extensions":
            found |= {("extension", name): value for name, value in entry.mapping().items()}
    return {
        key: Assigned(entry.value, Origin(origin.kind, origin.name, entry.location))
        for key, entry in found.items()
    }


def _variable(name: str, entry: Entry) -> str:
    if name in RESERVED_VARIABLES:
        raise entry.invalid(f"${name} is reserved, and cannot be set as a variable")
    if not re.fullmatch(r"[a-z_][a-zA-Z0-9_]*", name):
        hint = "start with a lower-case letter, and use letters, digits and '_'"
        if "::" in name:
            hint = "a class's parameters go under 'classes'"
        raise entry.invalid(f"'{name}' is not a valid variable name", hint)
    return name


def _enc_command(entry: Entry, root: Path) -> tuple[str, ...]:
    """The program is looked for beside the inventory file, then in the site, then on PATH."""
    folders = (Path(entry.location.file).parent, root)

    def in_site(name: str) -> str | None:
        paths = (os.path.normpath(folder / os.path.expanduser(name)) for folder in folders)
        return next(filter(os.path.isfile, paths), None)

    if whole := in_site(entry.text()):
        return (whole,)
    try:
        program, *arguments = shlex.split(entry.text())
    except ValueError:
        raise entry.invalid("'enc' must be a program and its arguments, quoted in pairs") from None
    return (in_site(program) or program, *arguments)
