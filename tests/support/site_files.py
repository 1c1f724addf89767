"""Small sites written from text, and what they compile to."""

import pytest

from pushcm.diagnostics import PushcmError
from pushcm.site import Node, load_site


def write_files(root, files):
    """`files` maps paths to text or bytes. A file that starts with `#!` is made executable."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)
    return root


def write_site(root, files):
    return load_site(write_files(root, files))


def refusal(action, *arguments, **keywords):
    """The diagnostic with which the call fails."""
    with pytest.raises(PushcmError) as caught:
        action(*arguments, **keywords)
    return caught.value.diagnostic


def place(diagnostic):
    """As in `common.yaml:3`."""
    return f"{diagnostic.location.file.rpartition('/')[2]}:{diagnostic.location.line}"


def catalog_of(site, code, facts=None, facts_complete=True):
    from pushcm.compiler import CompileOptions, Compiler

    compiler = Compiler(site, CompileOptions(execute=code))
    return compiler.compile(Node("web1", facts or {}, facts_complete))


def value_of(site, expression, facts=None, before=""):
    catalog = catalog_of(site, f"{before}\nnotify {{ 'v': message => [{expression}] }}", facts)
    return catalog.resources[-1].parameters["message"][0]
