"""Timestamps from text, by the directives of Ruby's `strptime`."""

from __future__ import annotations

import re
from calendar import timegm
from typing import Final

from pushcm.diagnostics import error
from pushcm.language.literals import quote
from pushcm.language.rich.times import COMPOUNDS, MONTHS, WEEKDAYS, zone_offset
from pushcm.language.values import NANOSECONDS, Timestamp

_ZONELESS_FORMATS: Final = ["%FT%T.%N", "%FT%T", "%F %T.%N", "%F %T", "%F"]
_USUAL_FORMATS: Final = [f"{template} %Z" for template in _ZONELESS_FORMATS] + _ZONELESS_FORMATS

_TWO_DIGITS: Final = " [0-9]|[0-9]{1,2}+"
#: The letters of each field's directives, and what they match.
_FIELDS: Final = {
    "year": ("Y", "[-+]?[0-9]{1,4}+"),
    "century": ("C", "[0-9]{1,2}+"),
    "short_year": ("y", "[0-9]{1,2}+"),
    "month": ("m", "[0-9]{1,2}+"),
    "month_name": ("bBh", "|".join([*MONTHS, *(name[:3] for name in MONTHS)])),
    "weekday": ("aAuw", "|".join([*WEEKDAYS, *(name[:3] for name in WEEKDAYS), "[0-7]"])),
    "day": ("de", _TWO_DIGITS),
    "hour": ("HkIl", _TWO_DIGITS),
    "half": ("pP", r"[ap](?:m|\.m\.)"),
    "minute": ("M", "[0-9]{1,2}+"),
    "second": ("S", "[0-9]{1,2}+"),
    "fraction": ("LN", "[0-9]++"),
    "zone": ("zZ", "(?:gmt|utc?)?[-+][0-9]+(?::[0-9]+){0,2}|[a-z]+"),
}
_LIMITS: Final = {
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
}
_PIECE: Final = r"(?s)%[-0^#_]?:{0,3}(.)|(.)"


def parse_timestamp(text: str, templates: list[str] | None, timezone: str | None) -> Timestamp:
    templates = templates or (_ZONELESS_FORMATS if timezone else _USUAL_FORMATS)
    for template in templates:
        names: list[str] = []
        pattern = _pattern(template, names)
        if timezone and "zone" in names:
            raise error(
                "invalid-conversion", "a format with a time zone excludes a given time zone"
            )
        found = re.fullmatch(pattern, text)
        if found and (moment := _moment(dict(zip(names, found.groups(), strict=True)), timezone)):
            return moment
    formats = ", ".join(templates)
    raise error("invalid-conversion", f"{quote(text)} is not a Timestamp of the format {formats}")


def _pattern(template: str, names: list[str]) -> str:
    """A regular expression for the template. The field of each group is added to `names`."""

    def piece(found: re.Match[str]) -> str:
        letter, literal = found.groups()
        if letter in ("n", "t") or (literal and literal.isspace()):
            return r"\s*"
        if literal or letter == "%":
            return re.escape(literal or letter)
        if letter in COMPOUNDS:
            return _pattern(COMPOUNDS[letter], names)
        for name, (letters, pattern) in _FIELDS.items():
            if letter in letters:
                names.append(name)
                return f"((?i:{pattern}))"
        raise error("unsupported", f"%{letter} is not supported in the format of a new Timestamp")

    return re.sub(_PIECE, piece, template)


def _moment(fields: dict[str, str], timezone: str | None) -> Timestamp | None:
    numbers = {name: int(fields.get(name, least)) for name, (least, _) in _LIMITS.items()}
    year = _year(fields)
    if not year or any(not low <= numbers[it] <= high for it, (low, high) in _LIMITS.items()):
        return None
    if numbers["hour"] == 24 and (numbers["minute"] or numbers["second"]):
        return None
    if "month_name" in fields:
        numbers["month"] = [it[:3] for it in MONTHS].index(fields["month_name"][:3].title()) + 1
    if "half" in fields:
        numbers["hour"] = numbers["hour"] % 12 + (12 if fields["half"][0] in "pP" else 0)
    seconds = timegm((year, *numbers.values())) - zone_offset(fields.get("zone", timezone or "UTC"))
    return Timestamp(seconds * NANOSECONDS + int(fields.get("fraction", "")[:9].ljust(9, "0")))


def _year(fields: dict[str, str]) -> int | None:
    if "short_year" in fields:
        year = int(fields["short_year"])
        return year + 100 * int(fields.get("century", 19 if year >= 69 else 20))
    return max(int(fields.get("year", 0)), 0) or None
