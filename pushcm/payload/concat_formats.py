"""Merges `concat` fragments that are YAML or JSON, and lays the result out as Ruby does."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

import yaml

from pushcm.applier.resources.concat_file import ConcatFile
from pushcm.catalog import Data, Resource
from pushcm.diagnostics import error


class _Conflict(ValueError):
    pass


class _RubyDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def merge_documents(fragments: Iterable[tuple[Resource, bytes]], concat: ConcatFile) -> str:
    form = concat["format"]
    merged: Data = None
    for fragment, text in fragments:
        try:
            document = yaml.safe_load(text) if form == "yaml" else json.loads(text)
            if "array" in form:
                merged = [*(merged or ()), document]
            elif document or merged is None:
                merged = _merge(merged, document, concat["force"], "") if merged else document
        except (ValueError, yaml.YAMLError) as problem:
            # A parser's message quotes the text, which may be secret.
            quiet = fragment.sensitive_parameters and not isinstance(problem, _Conflict)
            message = f"{fragment.ref} cannot be merged as {form}{'' if quiet else f': {problem}'}"
            raise error("invalid-resource", message, fragment.location) from None
    if form == "yaml":
        return _to_yaml(merged)
    if form.endswith("pretty"):
        return _to_pretty_json(merged)
    return json.dumps(merged, ensure_ascii=False, separators=(",", ":"))


def _merge(first: Data, second: Data, force: bool, key: str) -> Data:
    if isinstance(first, dict) and isinstance(second, dict):
        both = {k: _merge(first[k], second[k], force, k) for k in first if k in second}
        return first | second | both
    if isinstance(first, list) and isinstance(second, list):
        return list({repr(item): item for item in first + second}.values())
    if first != second and not force:
        raise _Conflict(f"an earlier fragment has another value for '{key}', and force is not set")
    return first


def _to_pretty_json(value: Data) -> str:
    """The Ruby of Puppet 7 spreads an empty array over three lines, and an empty hash over two."""
    text = json.dumps(value, ensure_ascii=False, indent=2)
    text = re.sub(r"(?m)^( *)(.*)\[\](,?)$", r"\1\2[\n\n\1]\3", text)
    return re.sub(r"(?m)^( *)(.*)\{\}(,?)$", r"\1\2{\n\1}\3", text)


def _to_yaml(value: Data) -> str:
    return yaml.dump(
        value, Dumper=_RubyDumper, explicit_start=True, sort_keys=False, allow_unicode=True
    )


def _represent_string(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    style = None
    if "\n" in text[:-1]:
        style = "|"
    elif text in ("y", "n") or re.fullmatch(r'\W[^"]*', text):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _represent_nothing(dumper: yaml.SafeDumper, nothing: None) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:null", "")


_RubyDumper.add_representer(str, _represent_string)
_RubyDumper.add_representer(type(None), _represent_nothing)
