"""The command line. It reads options and prints results, and decides nothing.

`--help` imports every module here, so each imports the lower layers inside its commands.
"""

from pushcm.cli.app import main

__all__ = ["main"]
