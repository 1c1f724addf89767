"""Adds what the external node classifier says of a host to what the inventory says."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from pushcm.diagnostics import Location, PushcmError, error
from pushcm.site.documents import Dialect, decode, parse_yaml
from pushcm.site.entries import Entry
from pushcm.site.host import Assigned, Classification, Host, Key, Level, Origin
from pushcm.site.inventory import Enc
from pushcm.site.levels import read_classes

if TYPE_CHECKING:
    from pushcm.site.folder import Site


class _EncDialect(Dialect):
    allows_repeats = True


async def classify(site: Site, host: Host) -> Classification:
    """The host's classes and variables, from the inventory and the ENC. Raises `PushcmError`."""
    classification, environment = host.classification, site.settings.environment
    level: Level = {}
    if enc := site.inventory.enc:
        from pushcm.site.enc_process import run_enc

        output = await run_enc(site, enc, host.name)
        try:
            level, environment = _read_answer(output.stdout, enc, environment)
        except PushcmError as failure:
            raise _bad_answer(failure, enc, host.name, output.stderr) from None
        classification = classification.overlaid(level)
    for key, problem in host.problems.items():
        if key not in level:
            raise PushcmError(problem)
    return replace(classification, environment=environment or "production")


def _read_answer(output: bytes, enc: Enc, environment: str | None) -> tuple[Level, str | None]:
    document = parse_yaml(decode(output, "output"), "output", _EncDialect())
    whole = Entry(document.value, "the output", Location("output"), document)
    if not isinstance(whole.value, dict):
        raise whole.expected("a YAML mapping", "for a host with nothing to add, print {}")
    # An ENC in Ruby may dump its keys as symbols.
    entries = {key.removeprefix(":"): entry for key, entry in whole.mapping().items()}
    found: dict[Key, Entry] = read_classes(entries["classes"]) if "classes" in entries else {}
    if "parameters" in entries:
        found |= {("variable", name): e for name, e in entries["parameters"].mapping().items()}
    if "environment" in entries and entries["environment"].value is not None:
        named = entries["environment"].text()
        if environment not in (None, named):
            message = f"it names the environment '{named}', but this site is '{environment}'"
            raise error("enc-environment", message)
        environment = named
    origin = Origin("enc", os.path.basename(enc.command[0]), enc.location)
    return {key: Assigned(entry.value, origin) for key, entry in found.items()}, environment


def _bad_answer(failure: PushcmError, enc: Enc, host: str, stderr: bytes) -> PushcmError:
    from pushcm.site.enc_process import enc_error

    _, message, place, hint, *_ = failure.diagnostic
    line = f" (line {place.line} of its output)" if place and place.line else ""
    return enc_error(enc, f"gave an unusable answer for {host}: {message}{line}", stderr, hint)
