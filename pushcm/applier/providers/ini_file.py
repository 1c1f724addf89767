"""Edits one setting of an INI file, and leaves every other line as it is."""

from __future__ import annotations

import re

from pushcm.applier.files.diff import unified_diff
from pushcm.applier.providers.file_sources import doubt_after_sweeping
from pushcm.applier.providers.file_state import file_change, shows_diff
from pushcm.applier.resource import Attribute, Resource, text
from pushcm.applier.resources.file import clean_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from pushcm.applier.host import Host
    from pushcm.applier.resource import Change

_BOM = "\ufeff"


class IniResource(Resource):
    """What `ini_setting` and `ini_subsetting` share."""

    attributes = {
        "name": Attribute("Any name.", namevar=True),
        "ensure": Attribute(
            "Whether it is there.", values=("present", "absent"), default="present"
        ),
        "path": Attribute("The file, which is made if need be.", clean_path, required=True),
        "section": Attribute("The section; by default, what precedes the first.", default=""),
        "setting": Attribute("The key.", lambda value: text(value).strip(), required=True),
        "key_val_separator": Attribute("What follows a new key.", default=" = "),
        "show_diff": Attribute(
            "Whether reports show values.", values=("true", "false", "md5"), default="true"
        ),
        "provider": Attribute("There is only one.", values=("ruby",)),
    }

    def stored_text(self, host: Host) -> str | None:
        stored = host.files.read_text(self["path"])
        if stored is None:
            doubt_after_sweeping(host)
        return stored

    def change(self, host: Host, ini: IniFile, before: object, after: object) -> Change:
        """Saves the edited file. A value of `None` is an absent one."""
        path, new = self["path"], ini.text()
        diff = unified_diff(path, ini.original, new) if shows_diff(host, path) else None
        shown = [self._shown(value) for value in (before, after)]
        return file_change(
            "value", shown[0], shown[1], lambda: host.files.write_text(path, new), diff
        )

    def _shown(self, value: object) -> object:
        if value is None:
            return "absent"
        return value if self["show_diff"] == "true" else "[redacted]"


class IniFile:
    """A file, seen from one section. If that is written twice, both parts count."""

    def __init__(
        self,
        original: str | None,
        section: str,
        separator: str,
        brackets: tuple[str, str] = ("[", "]"),
    ) -> None:
        self.original = original
        self._section, self._separator, self._brackets = section, separator, brackets
        whole = original or ""
        self._start = _BOM if whole.startswith(_BOM) else ""
        self._lines = re.findall(r"[^\n]*\n|[^\n]+", whole[len(self._start) :])
        self._ending = "\r\n" if self._lines and self._lines[0].endswith("\r\n") else "\n"
        self._header = re.compile(r"\s*{}([^]]*){}\s*$".format(*map(re.escape, brackets)))
        sign = re.escape(separator.strip() or " ")
        self._assignment = (
            rf"(?P<key>[^#;\s]|[^#;\s].*?[^\s{sign}])\s*{sign}[ \t]*(?P<value>.*?)\r?$"
        )

    def text(self) -> str:
        ended = (line if line.endswith("\n") else line + self._ending for line in self._lines)
        return self._start + "".join(ended)

    def has_section(self) -> bool:
        return not self._section or any(True for _ in self._spans())

    def values(self, key: str) -> list[str]:
        return [found["value"] for _, found in self._settings() if found["key"] == key]

    def set(self, key: str, value: str, indent: str = " ", width: int | None = None) -> None:
        present = [(index, found) for index, found in self._settings() if found["key"] == key]
        for index, found in present:
            self._lines[index] = found.string[: found.start("value")] + value + self._ending
        if not present:
            self.add(key, [value], indent, width)

    def add(self, key: str, values: Sequence[str], indent: str, width: int | None) -> None:
        """After a comment that shows the key, or else at the section's end."""
        if width is None:
            width = min((found.start("key") for _, found in self._settings()), default=0)
        added = [f"{indent * width}{key}{self._separator}{each}{self._ending}" for each in values]
        spans = list(self._spans())
        examples = [index for index, found in self._settings(r"[#;]+\s*") if found["key"] == key]
        if not spans:
            gap = [self._ending] if self._lines else []
            self._lines += [*gap, self._section.join(self._brackets) + self._ending, *added]
            return
        span = spans[-1]
        place = max((index + 1 for index in span if self._lines[index].strip()), default=span.start)
        if examples:
            place = examples[0] + 1
        elif span.stop == 0 and self._lines:
            added.append(self._ending)
        self._lines[place:place] = added

    def remove(self, key: str) -> None:
        """A section that is left with no line at all goes too."""
        doomed = {index for index, found in self._settings() if found["key"] == key}
        for span in self._spans():
            if self._section and span and doomed.issuperset(span):
                doomed.add(span.start - 1)
        self._lines = [line for index, line in enumerate(self._lines) if index not in doomed]

    def _spans(self) -> Iterator[range]:
        """The section's lines, without its header."""
        name, start = "", 0
        for index, line in enumerate(self._lines):
            header = self._header.match(line)
            if header:
                if name == self._section:
                    yield range(start, index)
                name, start = header[1], index + 1
        if name == self._section:
            yield range(start, len(self._lines))

    def _settings(self, comment: str = "") -> Iterator[tuple[int, re.Match[str]]]:
        pattern = re.compile(rf"\s*{comment}{self._assignment}")
        for span in self._spans():
            for index in span:
                found = pattern.match(self._lines[index].rstrip("\n"))
                if found:
                    yield index, found
