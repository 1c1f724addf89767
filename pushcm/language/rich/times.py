"""Timestamps as text, by Ruby's `strftime`, and the names of time zones."""

from __future__ import annotations

import re
import time
from typing import Final

from pushcm.diagnostics import error
from pushcm.language.literals import quote
from pushcm.language.rich.timespans import format_timespan
from pushcm.language.values import NANOSECONDS, Timespan, TimeValue

MONTHS: Final = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS: Final = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
#: The directives that stand for several others.
COMPOUNDS: Final = {
    "c": "%a %b %e %H:%M:%S %Y",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "F": "%Y-%m-%d",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "R": "%H:%M",
    "r": "%I:%M:%S %p",
    "v": "%e-%^b-%Y",
}

#: Minutes east of UTC, and the abbreviations that Ruby reads as that offset.
_ZONES: Final = {
    -600: "hst",
    -540: "akst",
    -480: "pst akdt",
    -420: "mst pdt",
    -360: "cst mdt",
    -300: "est cdt",
    -240: "edt ast",
    -180: "adt brt art",
    0: "z ut utc gmt wet",
    60: "cet met mez bst wat west",
    120: "cest mest mesz eet sast",
    180: "eest msk eat",
    330: "ist",
    480: "sgt hkt awst",
    540: "jst kst",
    570: "acst",
    600: "aest",
    660: "aedt",
    720: "nzst",
    780: "nzdt",
}
_OFFSET: Final = r"(?:gmt|utc?)?([-+])([0-9]{1,2}?)(?::?([0-9]{2})(?::?([0-9]{2}))?)?"
_DIRECTIVE: Final = r"(?s)%([-0^#_]*)([0-9]{0,4})(:*)(?:E(?=[cCxXyY])|O(?=[deHkIlmMSuUVwWy]))?(.?)"


def time_text(value: TimeValue) -> str:
    """The usual text of a Timestamp or a Timespan."""
    return format_time(value, "%D-%H:%M:%S.%-N" if isinstance(value, Timespan) else "%FT%T.%N %Z")


def zone_offset(zone: str) -> int:
    """Seconds east of UTC, for an offset such as `+01:00`, an abbreviation, or `current`."""
    name = zone.lower()
    if name == "current":
        return time.localtime().tm_gmtoff
    if found := re.fullmatch(_OFFSET, name):
        hours, minutes, seconds = (int(part or 0) for part in found.groups()[1:])
        if hours < 24 and minutes < 60 and seconds < 60:
            return (hours * 3600 + minutes * 60 + seconds) * (-1 if found[1] == "-" else 1)
    for offset, names in _ZONES.items():
        if name in names.split():
            return offset * 60
    hint = "use an offset such as '+01:00', or a common abbreviation such as 'CET'"
    raise error("invalid-conversion", f"unknown time zone {quote(zone)}", hint=hint)


def format_time(value: TimeValue, template: str, timezone: str | None = None) -> str:
    if isinstance(value, Timespan):
        return format_timespan(value, template)
    return _Moment(value.nanoseconds, timezone).format(template)


class _Moment:
    def __init__(self, nanoseconds: int, timezone: str | None) -> None:
        self.seconds, self.fraction = divmod(nanoseconds, NANOSECONDS)
        self.is_utc = timezone is None
        self.offset = zone_offset(timezone) if timezone else 0
        try:
            self.fields = time.gmtime(self.seconds + self.offset)
        except (OverflowError, OSError):
            raise error("invalid-conversion", "the Timestamp is out of range") from None

    def format(self, template: str) -> str:
        return re.sub(_DIRECTIVE, self.directive, template)

    def directive(self, found: re.Match[str]) -> str:
        flags, digits, colons, letter = found.groups()
        if not letter:
            raise error("invalid-format", f"the format of a time cannot end with {quote(found[0])}")
        width = int(digits or 0)
        padding = [flag for flag in flags if flag in "0_"]
        filler = {"0": "0", "_": " "}[padding[-1]] if padding else None
        if letter == "z" and len(colons) <= 3:
            return self.offset_text(len(colons), width, filler or "0")
        if colons:
            return found[0]
        if letter in "LN":
            places = width or (3 if letter == "L" else 9)
            return f"{self.fraction:09}"[:places].ljust(places, "0")
        if numeric := self.number(letter):
            number, usual_width, usual_filler = numeric
            width = 0 if "-" in flags else width or usual_width
            return (
                f"{number:0{width}}"
                if (filler or usual_filler) == "0"
                else f"{number:{width or 1}}"
            )
        text = self.text(letter)
        if not text:
            return found[0] if text is None else ""
        if "#" in flags and letter in "pZ":
            text = text.lower()
        elif "^" in flags or ("#" in flags and letter in "aAbBhP"):
            text = text.upper()
        return (
            text if "-" in flags and letter not in COMPOUNDS else text.rjust(width, filler or " ")
        )

    def number(self, letter: str) -> tuple[int, int, str] | None:
        """The value of a numeric directive, with its usual width and filler."""
        fields = self.fields
        if letter in "GgVUW":
            return int(time.strftime("%" + letter, fields)), 4 if letter == "G" else 2, "0"
        hour_of_12 = fields.tm_hour % 12 or 12
        return {
            "Y": (fields.tm_year, 4 + (fields.tm_year < 0), "0"),
            "C": (fields.tm_year // 100, 2, "0"),
            "y": (fields.tm_year % 100, 2, "0"),
            "m": (fields.tm_mon, 2, "0"),
            "d": (fields.tm_mday, 2, "0"),
            "e": (fields.tm_mday, 2, " "),
            "j": (fields.tm_yday, 3, "0"),
            "H": (fields.tm_hour, 2, "0"),
            "k": (fields.tm_hour, 2, " "),
            "I": (hour_of_12, 2, "0"),
            "l": (hour_of_12, 2, " "),
            "M": (fields.tm_min, 2, "0"),
            "S": (fields.tm_sec, 2, "0"),
            "s": (self.seconds, 1, "0"),
            "u": (fields.tm_wday + 1, 1, "0"),
            "w": ((fields.tm_wday + 1) % 7, 1, "0"),
        }.get(letter)

    def text(self, letter: str) -> str | None:
        if letter in COMPOUNDS:
            return self.format(COMPOUNDS[letter])
        month, weekday = MONTHS[self.fields.tm_mon - 1], WEEKDAYS[self.fields.tm_wday]
        half = "AM" if self.fields.tm_hour < 12 else "PM"
        return {
            "A": weekday,
            "a": weekday[:3],
            "B": month,
            "b": month[:3],
            "h": month[:3],
            "p": half,
            "P": half.lower(),
            "Z": "UTC" if self.is_utc else "",
            "n": "\n",
            "t": "\t",
            "%": "%",
        }.get(letter)

    def offset_text(self, colons: int, width: int, filler: str) -> str:
        minutes, seconds = divmod(abs(self.offset), 60)
        hours, minutes = divmod(minutes, 60)
        full = f":{minutes:02}:{seconds:02}"
        tail = (f"{minutes:02}", full[:3], full, full.removesuffix(":00").removesuffix(":00"))[
            colons
        ]
        sign = "-" if self.offset < 0 else "+"
        width = max(width - len(tail), 3)
        if filler == "0":
            return f"{sign}{hours:0{width - 1}}{tail}"
        return f"{sign}{hours}".rjust(width) + tail
