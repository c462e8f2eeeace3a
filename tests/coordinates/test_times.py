from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from geocluster import InputError
from geocluster.columns.times.rows import read_row_times, time_columns
from geocluster.coordinates.tables.locating import FrameColumns
from geocluster.geometry.units import read_duration


def read(values, time_format=None, **options):
    if isinstance(values, dict):
        given, table = list(values), FrameColumns(pd.DataFrame(values))
    else:
        given, table = pd.arrays.ArrowExtensionArray(pa.array(values)), None
    times = read_row_times(given, table, time_format=time_format, **options)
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
        *("%a %b %d %H:%M:%S +0000 %Y", "%a %b %d %Y %H:%M:%S GMT+0000 (Greenwich Mean Time)"),
        *("%Y%m%dT%H%M%SZ", "%Y年%m月%d日 %H:%M", "%d/%m/%Y %I:%M %p GMT", "%Y-%m-%d %H:%M:%S +0000 UTC"),
    ],
)
def test_times_as_people_type_them(spelling):
    moments = [datetime(1999, 1, 2) + timedelta(minutes=100_003 * step) for step in range(60)]
    assert (
        read([moment.strftime(spelling) for moment in moments] + ["", None, "N/A", "NaT"])
        == moments + [None] * 4
    )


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
    "bad",
    [
        "soon",
        "now",
        "30/02/2020",
        "02/13/2020",
        "14/01/2020 25:00",
        "12:30",
        "44000",
        "2006-12/01",
        "2020-01-15 14:00-16:00",
    ],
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
    times = read_row_times([0.2, 0.3, 1990, np.nan], None)
    assert times.missing.tolist() == [False, False, False, True]
    assert times.values[1] - times.values[0] == read_duration("0.1", "eps_time", times.steps_per_unit)
    with pytest.raises(InputError, match="plain numbers"):
        read_duration("30d", "eps_time", times.steps_per_unit)


HOUR_US = 3600 * 10**6
MOMENTS = [datetime(2023, 12, 25, 0, 5) + timedelta(minutes=1_009 * step) for step in range(80)]


def spelled(spelling):
    return [moment.strftime(spelling) for moment in MOMENTS]


def numbers(spelling):
    return [int(text) for text in spelled(spelling)]


@pytest.mark.parametrize(
    "clocks",
    [
        *map(spelled, ["%H:%M", "%I:%M:%S %p", "%H%M", "1899-12-30 %H:%M:%S", "%H:%M:%S.%fZ", "%H%M.0"]),
        *(numbers("%H%M"), numbers("%H%M%S"), MOMENTS),
        [moment.time() for moment in MOMENTS],
        [timedelta(hours=moment.hour, minutes=moment.minute) for moment in MOMENTS],
        [moment.hour / 24 + moment.minute / 1440 for moment in MOMENTS],
    ],
)
def test_a_date_and_a_clock_are_joined(clocks):
    for dates in spelled("%d/%m/%Y"), spelled("%m/%d/%Y 12:00:00 AM"), [moment.date() for moment in MOMENTS]:
        assert read({"date": dates, "clock": clocks}, eps_time_us=HOUR_US) == MOMENTS


@pytest.mark.parametrize(
    ("columns", "time_format"),
    [
        ([numbers(field) for field in ("%Y", "%m", "%d", "%H", "%M", "%S")], None),
        ([spelled(field) for field in ("%Y.0", "%B", "%d", "%H:%M")], None),
        ([numbers(field) for field in ("%d", "%m", "%Y", "%H%M")], None),
        ([spelled(field) for field in ("%F", "%H", "%M")], None),
        ([spelled(field) for field in ("%F", "%I:%M", "%p")], None),
        ([numbers("%d%m%Y"), numbers("%H%M")], "%d%m%Y"),
        ([numbers("%d%m%y"), numbers("%H%M")], "%d%m%y %H%M"),
        ([spelled("%d.%m.%Y"), spelled("%Hh%M")], "%d.%m.%Y %Hh%M"),
        ([[(moment - datetime(1899, 12, 30)).days for moment in MOMENTS], spelled("%H:%M")], "excel"),
    ],
)
def test_times_in_several_columns(columns, time_format):
    assert read(dict(zip("abcdef", columns, strict=False)), time_format) == MOMENTS


def test_a_part_that_is_missing_makes_a_time_coarser():
    parts = {"y": [2020, 2020, 2020, 2020, None], "m": [5, 5, 5, None, 5], "d": [6, 6, 0, 6, 6]}
    parts["h"] = [9, None, 9, 9, 9]
    starts = [datetime(2020, 5, 6, 9), datetime(2020, 5, 6), datetime(2020, 5, 1), datetime(2020, 1, 1)]
    for n_kept, hours in enumerate([1, 24, 31 * 24, 366 * 24], 1):
        assert read(parts, eps_time_us=hours * HOUR_US) == starts[:n_kept] + [None] * (5 - n_kept)


def test_clocks_at_the_ends_of_a_day():
    for clocks in [5, 2400], ["0:05", "24:00"]:
        found = read({"date": ["2020-05-06"] * 2, "clock": clocks})
        assert found == [datetime(2020, 5, 6, 0, 5), datetime(2020, 5, 7)]


@pytest.mark.parametrize("bad", ["9999", "975", "9.5", "late", "25:00", "-1"])
def test_a_clock_that_is_none_is_named(bad):
    with pytest.raises(InputError, match=f"row 1 .*'2020-05-06 {bad}'"):
        read({"date": ["2020-05-06"] * 2, "clock": ["930", bad]})


def test_a_clock_is_in_the_zone_of_its_date():
    days = pd.to_datetime(["2024-03-31"] * 2).tz_localize("Europe/Berlin")
    found = read({"date": days, "clock": [time(1), time(12)]})
    assert found == [datetime(2024, 3, 31, 0), datetime(2024, 3, 31, 10)]


@pytest.mark.parametrize("spelling", ["%d%m%Y", "%m%d%y", "%y%m%d", "%d%m%Y%H%M", "%d%m%Y %H%M", "%F %H%M%S"])
def test_lost_leading_zeros(spelling):
    spelling = spelling.replace("%F", "%Y-%m-%d")
    moments = [moment.replace(year=2004) for moment in MOMENTS]
    whole = [moment.strftime(spelling) for moment in moments]
    short = [" ".join(part.lstrip("0") or "0" for part in text.split()) for text in whole]
    assert short != whole
    assert read(short, spelling) == [datetime.strptime(text, spelling) for text in whole]


def test_a_zero_lost_within_a_date_is_not_guessed():
    with pytest.raises(InputError, match="'2024111'"):
        read([20240110, 2024111], "%Y%m%d")


@pytest.mark.parametrize(
    ("text", "start", "hours"),
    [
        ("2021-05-02/2021-05-05", datetime(2021, 5, 2), 72),
        ("2021-05-02/05", datetime(2021, 5, 2), 72),
        ("2021-05-30/06-02", datetime(2021, 5, 30), 72),
        ("2021-05-02T08:00:00/11:00", datetime(2021, 5, 2, 8), 3),
        ("2021-05-02T08:00+02:00/03T09:00+02:00", datetime(2021, 5, 2, 6), 25),
        ("2021-05-02/P3D", datetime(2021, 5, 2), 72),
        ("2021-05-02T08:00Z/PT3H", datetime(2021, 5, 2, 8), 3),
        ("2021-05-02/2021-05", datetime(2021, 5, 2), 24),
        ("2006-7/8", datetime(2006, 7, 1), 31 * 24),
        ("2006-07/08", datetime(2006, 7, 1), 31 * 24),
        ("2003/2005", datetime(2003, 1, 1), 731 * 24),
        ("May 2021", datetime(2021, 5, 1), 31 * 24),
    ],
)
def test_a_period_is_read_by_its_start_unless_it_is_too_long(text, start, hours):
    typed = [text, "2021-05-02 10:00"]
    assert read(typed, eps_time_us=hours * HOUR_US)[0] == start
    assert read(typed, eps_time_us=hours * HOUR_US - 1)[0] is None


@pytest.mark.parametrize(
    "zones",
    [
        ["Europe/Berlin"],
        ["America/Chicago"],
        ["America/Los_Angeles", "America/New_York", "UTC", "Asia/Tokyo"],
    ],
)
@pytest.mark.parametrize(
    ("spelling", "time_format"),
    [("%F %T %Z", None), ("%F %T %Z", "%Y-%m-%d %H:%M:%S %Z"), ("%a %b %d %T %Z %Y", None)],
)
def test_zone_names(zones, spelling, time_format):
    moments = [datetime(2023, month, 20, 14, tzinfo=ZoneInfo(zone)) for month in (1, 7) for zone in zones]
    found = read([moment.strftime(spelling) for moment in moments], time_format)
    assert [moment.replace(tzinfo=UTC) for moment in found] == moments


def test_a_zone_with_several_meanings_is_never_guessed():
    assert read(["2023-06-01 14:00 IST"]) == [datetime(2023, 6, 1, 14)]
    with pytest.raises(InputError, match=r"IST.*\+08:00"):
        read(["2023-06-01 14:00 IST", "2023-06-01 14:00 GMT"])


def test_two_digit_years_are_not_far_in_the_future():
    for time_format in None, "%m/%d/%y":
        assert [at.year for at in read(["1/22/65", "1/22/68", "1/22/16"], time_format)] == [1965, 1968, 2016]
    with pytest.raises(InputError, match="year first"):
        read({"y": [4, 5], "m": [3, 4], "d": [14, 15]})


def test_a_format_may_put_the_day_between_the_year_and_the_month():
    assert read(["2020-06-05 10:00"], "%Y-%d-%m") == [datetime(2020, 5, 6, 10)]


def test_a_format_keeps_the_offset():
    times = read_row_times(["01/02/2020 10:00 +0530"], None, time_format="%d/%m/%Y %H:%M %z")
    assert times.zone == timezone(timedelta(hours=5.5))
    assert str(times.as_given()[0]) == "2020-02-01 10:00:00+05:30"


@pytest.mark.parametrize(
    "text", ["13 marraskuuta 2023", "13 marras 2023", "13 juillet 2023", "13 decade 2023"]
)
def test_a_month_is_never_guessed_from_its_first_letters(text):
    with pytest.raises(InputError, match="in English"):
        read([text])


def test_rows_with_no_place_decide_nothing():
    located = np.array([True, True, False])
    assert read(["13/01/2020", "01/02/2020", "01/13/2020"], located=located)[1:] == [
        datetime(2020, 2, 1),
        None,
    ]
    assert read_row_times(["1", "2", "Total"], None, located=located).steps_per_unit


def test_a_list_is_of_names_or_of_times():
    assert time_columns(("date1", "time1")) == ["date1", "time1"]
    for values in ["2020-01-01", ""], ["May 2020"], [1, 2], [], list("1234567"), np.array(["a", "b"]):
        assert time_columns(values) == []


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
