import os
import subprocess
import sys

import pytest

SKIPPING = {
    "test_mark.py": "@pytest.mark.skip(reason='one')\ndef test(): pass",
    "test_call.py": "def test(): pytest.skip('two')",
    "test_module.py": "pytest.skip('three', allow_module_level=True)",
}


@pytest.mark.parametrize(("setting", "summary"), [("", "3 skipped"), ("1", "1 failed, 2 errors")])
def test_skips_can_count_as_failures(setting, summary, tmp_path, pytestconfig):
    for name, source in SKIPPING.items():
        (tmp_path / name).write_text(f"import pytest\n{source}\n")
    environment = os.environ | {
        "PUSHCM_TEST_NO_SKIPS": setting,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONPATH": str(pytestconfig.rootpath),
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "tests.conftest",
        "--continue-on-collection-errors",
    ]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert summary in done.stdout.splitlines()[-1]
