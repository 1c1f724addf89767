import os
import time
from pathlib import Path

import pytest

from pushcm.applier.resource import Failure
from pushcm.applier.runner import TimedOut, run
from pushcm.applier.shell import invocation


def sh(script, **options):
    return run(["/bin/sh", "-c", script], **options)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def test_input_is_empty_unless_given_and_a_large_one_does_not_deadlock():
    assert sh("cat").output == ""
    assert len(sh("cat", input=b"x" * 3_000_000).output) == 3_000_000
    assert sh("exit 0", input=b"x" * 3_000_000).ok


def test_only_the_end_of_a_flood_is_kept():
    done = sh("seq 200000; seq 200000 >&2", limit=100, check=False)
    assert done.truncated
    assert (len(done.output), done.errors[-7:]) == (100, "200000\n")
    with pytest.raises(Failure, match="more than 100 bytes"):
        sh("seq 1000", limit=100)


def test_a_failure_quotes_the_output():
    with pytest.raises(Failure, match=r"returned 3\nout\nerr$"):
        sh("echo out; echo err >&2; exit 3")
    with pytest.raises(Failure, match="could not run '/no/such': No such file"):
        run(["/no/such"])


def test_a_daemon_that_holds_the_output_is_not_waited_for_and_can_still_write(tmp_path):
    daemon = "until test -e go; do sleep 0.02; done; seq 100000 && touch lived"
    assert sh(f"({daemon}) & echo started", cwd=str(tmp_path), timeout=20).output == "started\n"
    (tmp_path / "go").touch()
    assert eventually((tmp_path / "lived").exists)


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="needs /proc")
def test_a_timeout_kills_the_whole_group_though_it_ignores_sigterm(tmp_path):
    with pytest.raises(TimedOut):
        sh("trap '' TERM; sleep 99 & echo $$ $! > pids; wait", cwd=str(tmp_path), timeout=0.5)
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 2
    assert eventually(lambda: not any(map(is_alive, pids)))


@pytest.mark.parametrize("line", ["echo hunter2", "echo hunter2 # note", "A=hunter2; echo $A"])
def test_a_secret_line_is_in_no_argument_and_no_child_inherits_it(line):
    argv, variables = invocation(f"{line}\nenv | grep ^PUSHCM_COMMAND; true", secret=True)
    assert "hunter2" not in " ".join(argv)
    assert run(argv, env=variables).output == "hunter2\n"
