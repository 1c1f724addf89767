import random
import subprocess

import pytest

from pushcm.applier.files.content import Content
from pushcm.applier.files.diff import unified_diff
from tests.support.needs import needs_git


def test_a_missing_final_newline_is_shown():
    assert unified_diff("/f", "a\nb", "a\nb\n") == (
        "--- /f\n+++ /f\n@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+b\n"
    )


def test_a_new_file_comes_from_nowhere():
    assert unified_diff("/f", None, "a\n") == "--- /dev/null\n+++ /f\n@@ -0,0 +1 @@\n+a\n"


def test_binary_and_huge_contents_are_summarised():
    assert unified_diff("/f", "a", "\0b") == "Binary content differs: 1 bytes to 2 bytes\n"
    unread = Content(1 << 30, lambda: pytest.fail("it was read"))
    assert unified_diff("/f", "", unread).startswith("Large content differs")


@needs_git
@pytest.mark.parametrize("seed", range(15))
def test_a_diff_turns_the_old_text_into_the_new(seed, tmp_path):
    chance = random.Random(seed)
    old = [f"{chance.randrange(9)}\n" for _ in range(chance.choice([1, 8, 60]))]
    new = list(old)
    for _ in range(chance.randint(1, 4)):
        place = chance.randrange(len(new) + 1)
        new[place : place + chance.randrange(3)] = ["new\f\n"] * chance.randint(1, 2)
    before, after = ("".join(lines)[: chance.choice([None, -1])] for lines in (old, new))
    (tmp_path / "f").write_text(before)
    diff = unified_diff("f", before, after).encode()
    subprocess.run(["git", "apply", "-p0"], input=diff, cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_text() == after
