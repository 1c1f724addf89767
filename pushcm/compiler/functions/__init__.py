"""The built-in functions. A module here is imported when one of its functions is first called."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from pushcm.compiler.functions.api import Function

#: Each module below `pushcm.compiler`, and the functions that it declares.
_DECLARED_IN = {
    "functions.classes": "contain include require tag tagged",
    "functions.resources": "create_resources defined realize",
    "functions.messages": "alert crit debug emerg err fail info notice warning",
    "functions.files": "binary_file file find_file find_template generate module_directory",
    "functions.control": "assert_type break call getvar next puppetdb_query return",
    "functions.chaining": "convert_to lest then unwrap with",
    "functions.collections": "dig empty flatten get join keys length size unique values",
    "functions.conversions": "new sprintf strftime type",
    "functions.digests": "digest fqdn_rand md5 sha1 sha256",
    "functions.iteration": (
        "all any each filter group_by index map partition reduce reverse_each slice step"
    ),
    "functions.numbers": "abs ceiling floor round",
    "functions.ordering": "compare max min sort versioncmp",
    "functions.patterns": "match regsubst split",
    "functions.scanf": "scanf",
    "functions.strings": (
        "camelcase capitalize chomp chop downcase lstrip rstrip shellquote strip upcase"
    ),
    "functions.trees": "tree_each",
    "hiera.functions": "hiera hiera_array hiera_hash hiera_include lookup",
    "templates.epp": "epp inline_epp",
    "templates.erb": "inline_template template",
    "templates.jinja": "inline_jinja jinja",
}

BUILT_IN = {name: module for module, names in _DECLARED_IN.items() for name in names.split()}


def built_in(name: str) -> Function | None:
    if name not in BUILT_IN:
        return None
    return declared_in(import_module(f"pushcm.compiler.{BUILT_IN[name]}"))[name]


def declared_in(module: ModuleType) -> dict[str, Function]:
    return {value.name: value for value in vars(module).values() if isinstance(value, Function)}
