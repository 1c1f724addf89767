"""The Pythons that the applier is tested on: those in $PUSHCM_TEST_PYTHONS, a list with colons."""

import os
import sys

PYTHONS = (os.environ.get("PUSHCM_TEST_PYTHONS") or sys.executable).split(os.pathsep)
