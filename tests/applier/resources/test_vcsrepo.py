"""What newer releases of the module do, and Debian's does not."""

import os
import shutil
import subprocess

from tests.support.applier import declare
from tests.support.needs import needs_git, needs_root

pytestmark = needs_git


def commit(origin, name, text):
    (origin / name).write_text(text)
    git = ["git", "-C", origin, "-c", "user.name=T", "-c", "user.email=t@example.com"]
    for arguments in (["init", "-q"], ["add", name], ["commit", "-qm", text]):
        subprocess.run([*git, *arguments], check=True)


def test_latest_follows_the_branch_and_the_source_and_can_keep_edits(applier):
    origin, clone = applier.site, applier.folder / "-clone"
    commit(origin, "edited", "shipped")
    given = {"provider": "git", "ensure": "latest", "keep_local_changes": True}
    applier.converge(declare("vcsrepo", clone, source=origin, **given))
    (clone / "edited").write_text("local")
    moved = shutil.copytree(origin, origin.with_name("moved"))
    commit(moved, "added", "new")
    report = applier.converge(declare("vcsrepo", clone, source=moved, **given))
    assert [change.property for change in report.resources[0].changes] == ["source", "revision"]
    assert [(clone / name).read_text() for name in ("edited", "added")] == ["local", "new"]
    applier.converge(declare("vcsrepo", clone, provider="git", ensure="absent"))
    assert not clone.exists()


def test_force_removes_nothing_if_the_source_is_missing(applier):
    (applier.folder / "mine").write_text("x")
    given = {"provider": "git", "ensure": "present", "force": True, "source": applier.site / "no"}
    assert applier.apply(declare("vcsrepo", applier.folder, **given)).having("failed")
    assert (applier.folder / "mine").exists()


@needs_root
def test_neither_git_nor_tar_is_led_through_a_users_link(applier):
    commit(applier.site, "file", "text")
    shutil.make_archive(applier.folder / "source", "tar", applier.site, "file")
    home, roots = applier.folder / "home", applier.folder / "roots"
    for folder in home, roots:
        folder.mkdir()
    (home / "link").symlink_to(roots)
    for path in home, home / "link":
        os.lchown(path, 54321, 54321)
    unpacking = {"source": applier.folder / "source.tar", "extract": True}
    report = applier.apply(
        declare("vcsrepo", home / "link/a", provider="git", ensure="present", source=applier.site),
        declare("archive", applier.folder / "a.tar", extract_path=home / "link", **unpacking),
    )
    assert ["Refusing to follow" in each.message for each in report.resources] == [True, True]
    assert not os.listdir(roots)
