import time

import pytest

from pushcm.applier.resource import Invalid
from pushcm.applier.resources.schedule import Schedule
from pushcm.applier.timetable import allows

NIGHT = {"range": "22:00 - 04:00", "weekday": "Saturday"}


def moment(text):
    """A day of June 2024, which began on a Saturday."""
    return text and time.mktime(time.strptime(f"2024-06-{text}", "%Y-%m-%d %H:%M"))


@pytest.mark.parametrize(
    ("given", "now", "last", "allowed"),
    [
        (NIGHT, "01 23:00", None, True),
        (NIGHT, "02 02:00", None, True),
        (NIGHT, "01 02:00", None, False),
        (NIGHT, "02 23:00", None, False),
        ({"range": ["1 - 2", "5:30 - 6"]}, "03 05:45", None, True),
        ({"range": ["1 - 2", "5:30 - 6"]}, "03 05:15", None, False),
        ({"weekday": [0, "Tue"]}, "02 12:00", None, True),
        ({"period": "hourly", "repeat": 2}, "01 10:29", "01 10:00", False),
        ({"period": "hourly", "repeat": 2}, "01 10:30", "01 10:00", True),
        ({"period": "daily", "periodmatch": "number"}, "02 00:01", "01 23:59", True),
        ({"period": "daily", "periodmatch": "number"}, "01 23:59", "01 00:01", False),
        ({"period": "never"}, "01 10:00", None, False),
    ],
)
def test_allows(given, now, last, allowed):
    assert allows(Schedule.declare("s", given).parameters, moment(now), moment(last)) is allowed


@pytest.mark.parametrize(
    "given",
    [{"range": "2"}, {"range": "2 - 24"}, {"weekday": 7}, {"repeat": 2, "periodmatch": "number"}],
)
def test_refuses(given):
    with pytest.raises(Invalid):
        Schedule.declare("s", given)
