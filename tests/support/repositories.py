"""Scratch git repositories, whatever the user's own name and signing settings."""

import subprocess


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    command = ["git", *settings, "-c", "commit.gpgSign=false", *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, text=True).strip()


def commit(folder):
    """Commits all that is in the folder, and gives the commit's id."""
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "a change")
    return git(folder, "rev-parse", "HEAD")
