"""Turns a manifest's command line into arguments for the runner."""

from __future__ import annotations

#: Without these a command is only words, and Puppet starts it with no shell around it.
_SHELL_CHARACTERS = frozenset("*?{}[]<>()~&|\\$;'`\"\n#")
_SHELL_WORDS = (
    "! . : alias bg break case cd command continue do done elif else esac eval exec exit export "
    "fc fg fi for getopts hash if in jobs read readonly return set shift then times trap type "
    "ulimit umask unalias unset until wait while"
)
_HIDDEN_VARIABLE = "PUSHCM_COMMAND"
#: Puppet unsets these for a manifest's commands.
WITHOUT_LOGIN: dict[str, str | None] = dict.fromkeys(("HOME", "USER", "LOGNAME"))


def invocation(
    line: str, *, secret: bool, keep_shell: bool = False
) -> tuple[list[str], dict[str, str]]:
    """The arguments, and variables to add.

    No shell is left waiting on a plain command, where `pgrep -f` would find it. A line with a
    secret travels in the environment, which other users cannot read as they can the arguments.
    """
    first = next(iter(line.split()), ":")
    plain = first not in _SHELL_WORDS.split() and "=" not in first
    if plain and _SHELL_CHARACTERS.isdisjoint(line) and not keep_shell:
        line = f"exec {line}"
    if not secret:
        return ["/bin/sh", "-c", line], {}
    script = f'eval "unset {_HIDDEN_VARIABLE}; ${_HIDDEN_VARIABLE}"'
    return ["/bin/sh", "-c", script], {_HIDDEN_VARIABLE: line}
