"""Whether a schedule, given as that type's parameters, allows a resource now."""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PERIOD_SECONDS = {"hourly": 3600, "daily": 86400, "weekly": 7 * 86400, "monthly": 30 * 86400}
_PERIOD_NUMBER = {"hourly": "%F %H", "daily": "%F", "weekly": "%Y %U", "monthly": "%Y %m"}


def allows(schedule: dict[str, Any], now: float, last_checked: float | None) -> bool:
    return _in_window(schedule, time.localtime(now)) and _is_due(schedule, now, last_checked)


def _in_window(schedule: dict[str, Any], now: time.struct_time) -> bool:
    second = now.tm_hour * 3600 + now.tm_min * 60 + now.tm_sec
    today = (now.tm_wday + 1) % 7
    weekdays = schedule.get("weekday") or range(7)
    for start, end in schedule.get("range") or [(0, 86400)]:
        overnight = start > end
        if start <= second and (overnight or second <= end) and today in weekdays:
            return True
        if overnight and second <= end and (today - 1) % 7 in weekdays:
            return True
    return False


def _is_due(schedule: dict[str, Any], now: float, last_checked: float | None) -> bool:
    period = schedule.get("period")
    if period == "never":
        return False
    if period is None or last_checked is None:
        return True
    if schedule.get("periodmatch") == "number":
        pattern = _PERIOD_NUMBER[period]
        numbers = {time.strftime(pattern, time.localtime(each)) for each in (now, last_checked)}
        return len(numbers) == 2
    return bool(now - last_checked >= _PERIOD_SECONDS[period] / schedule.get("repeat", 1))
