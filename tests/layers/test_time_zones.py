"""Times as text, with no help from pyarrow's database of time zones."""

from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from geocluster.layers.column import Column


@pytest.mark.parametrize(
    "zone", [None, UTC, ZoneInfo("America/St_Johns"), ZoneInfo("Asia/Tokyo"), timezone(timedelta(hours=-3.5))]
)
def test_times_are_spelled_as_python_spells_them(monkeypatch, zone):
    monkeypatch.delattr(pc, "strftime")
    times = [datetime(2021, 1, 2, 3, 4, 5, 678901), datetime(1960, 7, 1), datetime(9999, 12, 1)]
    times = [each.replace(tzinfo=zone) for each in times]
    assert Column(pa.array([*times, None])).text().to_pylist() == [
        *(each.isoformat() for each in times),
        None,
    ]
