"""Run existing Puppet code on hosts that have only sshd and Python.

    site = pushcm.load_site("control-repo")
    report = pushcm.plan(site, "web", pushcm.Options(sudo=True))

The names in `__all__` are the public API, and are loaded on first use. All else is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pushcm.api import apply, compile, plan
    from pushcm.diagnostics import PushcmError
    from pushcm.fleet.options import Options
    from pushcm.site import load_site

__all__ = ["Options", "PushcmError", "apply", "compile", "load_site", "plan"]

_DEFINED_IN = {
    "Options": "pushcm.fleet.options",
    "PushcmError": "pushcm.diagnostics",
    "apply": "pushcm.api",
    "compile": "pushcm.api",
    "load_site": "pushcm.site",
    "plan": "pushcm.api",
}


def __getattr__(name: str) -> object:
    if name not in _DEFINED_IN:
        raise AttributeError(f"module 'pushcm' has no attribute '{name}'")
    return getattr(import_module(_DEFINED_IN[name]), name)
