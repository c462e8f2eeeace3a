"""Read what follows a clock to give its zone: an offset such as +02:00, or a name such as CEST."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])([01]?\d):?([0-5]\d)?(?![\d:])")
_YEAR = 2024  # Names mean what they did in this year, so that results don't change with today's date.


def read_zones(zones: list[str]) -> dict[str, timedelta | None]:
    """The offset from UTC of each of a column's distinct zones, which are in lower case.

    A zone that can't be told is left out. If it is the only one, it changes no gap between two times, so
    it gets None, like the empty text.

    >>> [offset / timedelta(hours=1) for offset in read_zones(["cest", "gmt-3", "+0530"]).values()]
    [2.0, -3.0, 5.5]
    >>> read_zones(["ist"]), read_zones(["ist", "mez"])
    ({'ist': None}, {})
    """
    meanings = {zone: _meanings(zone) for zone in zones if zone}
    # CST, CDT and PST are North America's when they come with a name that is used only in the west.
    is_western = any(zone.isalpha() and found and found[-1].days < 0 for zone, found in meanings.items())
    offsets: dict[str, timedelta | None] = {"": None} if "" in zones else {}
    for zone, found in meanings.items():
        if len(found) == 1 or (found and is_western and found[0].days < 0):
            offsets[zone] = found[0]
        elif len(meanings) == 1 and zone.isalpha():
            offsets[zone] = None
    return offsets


def _meanings(zone: str) -> list[timedelta]:
    """The offsets that `zone` can stand for, from west to east."""
    if zone in ("z", "utc", "gmt"):
        return [timedelta(0)]
    if match := _OFFSET.match(zone):
        sign, hours, minutes = match.groups("0")
        offset = timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
        # No zone is beyond these, and "14:00-16:00" is a range of clocks.
        return [offset] if -12 <= int(sign + hours) <= 14 else []
    return sorted(_offsets_by_name().get(zone, ()))


@cache
def _offsets_by_name() -> dict[str, set[timedelta]]:
    """The abbreviations in the IANA time zone database, for winter and for summer."""
    offsets = defaultdict(set)
    for key in available_timezones():
        for month in (1, 7):
            moment = datetime(_YEAR, month, 15, tzinfo=ZoneInfo(key))
            offsets[str(moment.tzname()).lower()].add(moment.utcoffset() or timedelta(0))
    return offsets
