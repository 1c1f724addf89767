import os
import time

import pytest

from pushcm.applier import journal as journals
from pushcm.applier.journal import Journal
from pushcm.applier.resource import Failure
from pushcm.applier.state import Refusal


def begun(folder, run="first"):
    journal = Journal(str(folder), skim=True)
    journal.begin({"id": run, "user": "tess", "commit": None})
    return journal


def test_a_journal_cut_at_any_byte_is_read_and_continued(tmp_path):
    journal = begun(tmp_path)
    journal.owe(["Service[a]"], "File[a]")
    owed_from = (tmp_path / "journal").stat().st_size - 1
    journal.mark_checked("Exec[b]")
    journal.close()
    whole = (tmp_path / "journal").read_bytes()
    for size in range(len(whole)):
        (tmp_path / "journal").write_bytes(whole[:size])
        journal = begun(tmp_path, "second")
        journal.close()
        again = Journal(str(tmp_path))
        assert (again.runs[-1][0]["id"], "Service[a]" in again.owed) == (
            "second",
            size >= owed_from,
        )


def test_old_runs_and_their_backups_go_but_debts_stay(tmp_path):
    file = tmp_path / "file"
    file.write_text("x")
    for number in range(journals.RUNS_KEPT + 3):
        journal = begun(tmp_path, str(number))
        journal.owe(["Service[a]"], "File[a]")
        journal.start_changing("File[a]")
        journal.back_up(str(file))
        journal.close()
    for _ in range(3 * journals.IDLE_RUNS_KEPT):
        begun(tmp_path, "idle").close()
    journal = Journal(str(tmp_path))
    assert sorted(os.listdir(tmp_path / "backups")) == ["3", "4", "5", "6", "7"]
    assert [run[1]["path"] for run in journal.runs if run[1:]] == [str(file)] * journals.RUNS_KEPT
    assert len(journal.runs) <= journals.RUNS_KEPT + journals.IDLE_RUNS_KEPT
    assert journal.owed["Service[a]"]["time"] < time.time()


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "journal").write_text('{"version": 2}\n')
    with pytest.raises(Refusal, match="version 2"):
        Journal(str(tmp_path))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_on_a_full_disk_only_a_change_that_owes_a_refresh_is_refused(tmp_path):
    journal = Journal(str(tmp_path))
    (tmp_path / "journal").symlink_to("/dev/full")
    journal.begin({"id": "first"})
    assert journal.owe([], "File[a]") == []
    with pytest.raises(Failure, match="No space left"):
        journal.owe(["Service[a]"], "File[a]")
    assert "No space left" in journal.trouble and not journal.owed
    journal.close()
