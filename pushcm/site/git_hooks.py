"""Running git on a folder of our choice, though pushcm may itself run in a git hook."""

from __future__ import annotations

import os

#: A hook is given these for its own repository, relative to its own folder.
_HOOKS_OWN = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


def environment_outside_hook() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOKS_OWN}
