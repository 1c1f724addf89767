import pytest

from tests.support.commands import REPOSITORY, run_pushcm


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("plan we", ["web", "web1", "web2", "web3"]),
        ("diff HEAD web,!l", ["web,!lb", "web,!lb1"]),
        ("graph pro", ["production"]),
        ("check --site no-such-folder w", []),
        (f"explain --site {REPOSITORY}/examples/floating-classes we", []),
    ],
)
def test_bash_is_offered_hosts_and_groups(typed, offered):
    asked = {
        "_PUSHCM_COMPLETE": "complete_bash",
        "COMP_WORDS": f"pushcm {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert run_pushcm(cwd=REPOSITORY, env=asked).stdout.split() == offered
