"""The demo, as pip installs it: what the wheel leaves out is missing here."""

import subprocess
import sys
import sysconfig

import pytest

from tests.support.commands import REPOSITORY, run_pushcm


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    pytest.importorskip("hatchling")
    target = tmp_path / "installed"
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "-q", *install, REPOSITORY], check=True)
    environment = {"PYTHONPATH": f"{target}:{sysconfig.get_path('purelib')}", "HOME": str(tmp_path)}
    where = [sys.executable, "-c", "import pushcm; print(pushcm.__file__)"]
    assert str(target) in run_pushcm(program=where, cwd=tmp_path, env=environment).stdout

    demo = run_pushcm("demo", program=[target / "bin/pushcm"], cwd=tmp_path, env=environment)
    endings = [
        line for line in demo.stdout.split("\n") if line.startswith(("Plan for", "Apply to"))
    ]
    assert endings == [
        "Plan for 4 hosts: 4 would change.",
        "Apply to 4 hosts: 4 changed.",
        "Apply to 4 hosts: 4 unchanged.",
    ]
    assert "+  server web3 " in demo.stdout
    assert demo.stderr == ""
