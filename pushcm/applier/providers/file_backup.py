"""A file's `backup`: a copy beside it, or in a filebucket with Puppet's layout."""

from __future__ import annotations

from pushcm.applier.files.disk import DiskFiles
from pushcm.applier.resource import Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pushcm.applier.files.view import Files
    from pushcm.applier.host import Host


def back_up(path: str, backup: str, host: Host) -> None:
    files = host.files
    if backup.startswith("."):
        if files.is_directory(path + backup):
            raise Failure(f"the backup {path + backup} is a directory, and is not replaced")
        if files.exists(path):  # Of a link, Puppet keeps what it leads to.
            copy_tree(files, files.resolve(path, follow=True), path + backup)
        return
    bucket = host.managed("filebucket", backup)
    if not host.planning:
        folder = (bucket and bucket["path"]) or f"{host.state_directory}/clientbucket"
        # A rollback should leave the bucket alone, so the journal is not told.
        unjournalled = DiskFiles()
        _store_tree(unjournalled, path, folder)
        unjournalled.flush()


def copy_tree(files: Files, original: str, copy: str) -> None:
    """Copies files, directories and links, with their owners and modes."""
    entry = files.lstat(original)
    if entry and entry.kind == "link":
        files.make_link(copy, files.readlink(original), uid=entry.uid, gid=entry.gid)
    elif entry and entry.kind == "file":
        content = files.guarded_content(original)
        content.mtime = entry.mtime
        files.write(copy, content, uid=entry.uid, gid=entry.gid, mode=entry.mode)
    elif entry and entry.kind == "directory":
        files.make_directory(copy, uid=entry.uid, gid=entry.gid, mode=entry.mode)
        for name in files.listdir(original):
            copy_tree(files, f"{original}/{name}", f"{copy}/{name}")


def _store_tree(files: Files, path: str, bucket: str) -> None:
    entry = files.lstat(path)
    if entry and entry.kind == "directory":
        for name in files.listdir(path):
            _store_tree(files, f"{path}/{name}", bucket)
    elif entry and entry.kind == "file":
        _store(files, path, bucket)


def _store(files: Files, path: str, bucket: str) -> None:
    content = files.guarded_content(path)
    digest = content.digest()
    folder = ""
    for name in [*filter(None, bucket.split("/")), *digest[:8], digest]:
        folder += "/" + name
        if not files.exists(folder):
            files.make_directory(folder, mode=0o770)
    if not files.exists(f"{folder}/contents"):
        files.write(f"{folder}/contents", content, mode=0o440)
    paths = files.read_text(f"{folder}/paths") or ""
    if path not in paths.split("\n"):
        files.write_text(f"{folder}/paths", f"{paths}{path}\n", mode=0o640)
