from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from geocluster import InputError
from geocluster.coordinates.times import read_times
from geocluster.geometry.units import read_duration


def read(values, time_format=None):
    times = read_times(values if isinstance(values, pa.Array) else pa.array(values), time_format)
    return [
        None if gap else at
        for at, gap in zip(times.decode(times.values).tolist(), times.missing, strict=True)
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "%Y-%m-%d %H:%M",
            "%Y-%m-%dT%H:%M:%S.%fZ",
            "%Y/%m/%d %H:%M:%S",
            "%d/%m/%Y %H:%M",
            "%m/%d/%Y %I:%M %p",
        ),
        *("%d.%m.%Y, %H:%M", "%m/%d/%y %I:%M:%S%p", "%d-%b-%y %H:%M", "%A, %B %d, %Y at %I:%M %p"),
        *("%d %B %Y %H:%M UTC", " %d%b%Y  %H:%M:%S +0000", "%Y%m%dT%H:%M"),
    ],
)
def test_times_as_people_type_them(spelling):
    moments = [datetime(1999, 1, 2) + timedelta(minutes=100_003 * step) for step in range(60)]
    assert read([moment.strftime(spelling) for moment in moments] + ["", None, "N/A"]) == moments + [None] * 3


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 parses no year before 1677")
def test_early_years():
    assert read(["Sept. 3rd, 1600 2 p.m."]) == [datetime(1600, 9, 3, 14)]


def test_one_column_may_mix_clear_spellings():
    typed = [
        "1/2/1965",
        "12/31/1965",
        "1975-02-23T02:58:41.500Z",
        "Sept. 3rd, 1700 2 p.m.",
        "2020-01-01 00:00-03",
    ]
    assert read(typed) == [
        *(datetime(1965, 1, 2), datetime(1965, 12, 31), datetime(1975, 2, 23, 2, 58, 41, 500_000)),
        *(datetime(1700, 9, 3, 14), datetime(2020, 1, 1, 3)),
    ]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([date(2020, 5, 1), None]),
        pa.array([1_588_291_200 * 10**9 + 7, None], pa.timestamp("ns")),
        pa.array([1_588_291_200, None], pa.timestamp("s", "Asia/Tokyo")),
        pa.array(["2020-05-01T05:30+05:30", None]).dictionary_encode(),
    ],
)
def test_stored_times(column):
    assert read(column) == [datetime(2020, 5, 1), None]


def test_day_and_month_are_never_guessed():
    typed = ["01/02/2020", "03/04/2020 10:00", "2020-05-06"]
    with pytest.raises(InputError, match=r"'01/02/2020'.*time_format="):
        read(typed)
    assert [at.month for at in read(typed, "%d/%m/%Y")] == [2, 4, 5]
    assert [at.month for at in read(typed, "%m/%d/%Y")] == [1, 3, 5]
    with pytest.raises(InputError, match="time_format="):
        read(["13/02/2020", "02/13/2020"])
    assert read(["13/02/20", "01/03/20"]) == [datetime(2020, 2, 13), datetime(2020, 3, 1)]
    with pytest.raises(InputError, match="year first"):
        read(["21-02-13", "22-03-14"])


@pytest.mark.parametrize(
    "bad", ["soon", "now", "30/02/2020", "02/13/2020", "14/01/2020 25:00", "12:30", "44000"]
)
def test_an_unreadable_time_is_named(bad):
    with pytest.raises(InputError, match=f"row 2 .*'{bad}'") as caught:
        read(["13/01/2020", "14/01/2020", bad, None])
    assert list(caught.value.rows) == [2]


def test_numbers_are_only_what_the_user_says():
    moment = datetime(2020, 5, 1)
    for number, name in [
        (1588291200, "epoch"),
        (1588291200e3, "epoch_ms"),
        (43952, "excel"),
        (20200501, "%Y%m%d"),
    ]:
        assert read([number, None], name) == [moment, None]
    with pytest.raises(InputError, match="look like dates"):
        read([20200131, 20200201])
    times = read_times(pa.array([0.2, 0.3, 1990, np.nan]))
    assert times.missing.tolist() == [False, False, False, True]
    assert times.values[1] - times.values[0] == read_duration("0.1", "eps_time", times.steps_per_unit)
    with pytest.raises(InputError, match="plain numbers"):
        read_duration("30d", "eps_time", times.steps_per_unit)


@pytest.mark.parametrize(
    "duration",
    [
        *("1.5 days", "36H", " 2160  min", "1d12h", "129600 secs"),
        *(timedelta(hours=36), np.timedelta64(36, "h"), pd.Timedelta("36h")),
    ],
)
def test_durations(duration):
    assert read_duration(duration, "eps_time") == 36 * 3600 * 10**6


@pytest.mark.parametrize(
    "duration",
    [
        30,
        "30",
        "5m",
        "2 months",
        "1y",
        "-1d",
        "1,5h",
        "",
        None,
        timedelta(-1),
        np.timedelta64(1, "M"),
        pd.NaT,
    ],
)
def test_bad_durations_are_named(duration):
    with pytest.raises(InputError, match="eps_time="):
        read_duration(duration, "eps_time")
