"""Times as real files hold them, through the public interface."""

from pathlib import Path

import pandas as pd
import pytest
from support.command_line import succeed

import geocluster as geo
from geocluster import InputError

CASES = Path(__file__).parents[1] / "fixtures" / "cases"


def fit(data, time, eps_time, min_samples=1, **options):
    data = CASES / data if isinstance(data, str) else data
    return geo.cluster(
        data, method="dbscan", eps="1km", time=time, eps_time=eps_time, min_samples=min_samples, **options
    )


def at_one_place(**columns):
    return pd.DataFrame(columns).assign(lat=48.1, lon=11.5)


def clusters(result):
    return [None if pd.isna(number) else number for number in result.layer.cluster]


def periods(result):
    return sorted(zip(result.centers.start.astype(str), result.centers.end.astype(str), strict=True))


NIGHT_AND_EVENING = [
    ("2024-03-14 00:10:00", "2024-03-14 01:05:00"),
    ("2024-03-14 21:00:00", "2024-03-14 22:15:00"),
]


def test_a_date_and_a_clock_are_joined():
    result = fit("date_and_clock.csv", ["DATE", "TIME"], "2h", 3)
    assert clusters(result) == [0, 0, 0, 1, 1, 1]
    assert periods(result) == NIGHT_AND_EVENING


def test_year_month_and_day_are_joined():
    table = at_one_place(y=2024, m=[1, 2, 2, 3], d=[31, 1, 29, 1])
    result = fit(table, ["y", "m", "d"], "1d")
    assert periods(result) == [("2024-01-31", "2024-02-01"), ("2024-02-29", "2024-03-01")]


def test_the_command_line_joins_columns(tmp_path):
    flags = "--method dbscan --eps 1km --min-samples 3 --time DATE,TIME --eps-time 2h"
    succeed(f"run {CASES / 'date_and_clock.csv'} {flags} -o {tmp_path / 'out.csv'}")
    assert pd.read_csv(tmp_path / "out.csv").cluster.tolist() == [0, 0, 0, 1, 1, 1]


def test_joined_columns_come_back_from_a_bundle(tmp_path):
    fit("date_and_clock.csv", ["DATE", "TIME"], "2h", 3).save_bundle(tmp_path / "events.gpkg")
    loaded = geo.load(tmp_path / "events.gpkg")
    assert clusters(loaded) == [0, 0, 0, 1, 1, 1]
    assert periods(loaded) == NIGHT_AND_EVENING
    assert "time" not in loaded.layer


def test_rows_that_were_left_out_stay_so_in_a_bundle(tmp_path):
    result = fit("date_ranges.csv", "eventDate", "3d")
    result.save_bundle(tmp_path / "events.gpkg")
    loaded = geo.load(tmp_path / "events.gpkg")
    assert (clusters(loaded), periods(loaded)) == (clusters(result), periods(result))


def test_dates_alone_name_the_likely_clock():
    with pytest.raises(InputError, match=r"no clock.*time=\['DATE', 'TIME'\] \(--time DATE,TIME\)"):
        fit("date_and_clock.csv", "DATE", "2h")
    table = at_one_place(day=pd.date_range("2024-01-01", periods=2), timezone="CET", time_occ=[930, 5])
    with pytest.raises(InputError, match="column 'time_occ'"):
        fit(table, "day", "2h")


def test_notes_under_a_table_are_no_times():
    assert clusters(fit("footer.csv", "date", "3d", 3)) == [0, 0, 0, 1, 1, 1, None, None]


def test_a_few_bad_times_are_left_out(caplog):
    bad = pd.read_csv(CASES / "one_bad_time.csv").when == "20240105 5 :00"
    assert fit("one_bad_time.csv", "when", "2d").layer.cluster.isna().tolist() == bad.tolist()
    assert (
        f"Can't read the time in row {bad.argmax()} (counting from 0), such as '20240105 5 :00'"
        in caplog.text
    )


def test_more_bad_times_are_refused():
    assert clusters(fit(at_one_place(when=["2024-01-01"] * 99 + ["?!"]), "when", "1d"))[-2:] == [0, None]
    with pytest.raises(InputError, match="At most 1%"):
        fit(at_one_place(when=["2024-01-01"] * 98 + ["?!"]), "when", "1d")


def test_an_estimator_refuses_a_bad_time():
    with pytest.raises(InputError, match="missing in row 99"):
        geo.DBSCAN("1km", time="when", eps_time="1d").fit(at_one_place(when=["2024-01-01"] * 99 + ["?!"]))


def test_a_range_is_read_by_its_start_and_coarse_times_are_left_out(caplog):
    result = fit("date_ranges.csv", "eventDate", "3d")
    assert clusters(result) == [0, 0, 0, None, None]
    assert result.centers.start[0] == pd.Timestamp("2021-05-02")
    assert "coarser than eps_time= (--eps-time) in 2 rows" in caplog.text


def test_a_range_of_months_is_not_a_day():
    assert clusters(fit("month_range.csv", "eventDate", "7d")) == [None, 0]
    assert periods(fit("month_range.csv", "eventDate", "90d"))[0] == ("2006-07-01", "2006-07-01")


def test_months_work_with_the_eps_time_that_the_error_advises():
    table = at_one_place(month=["2016-01", "2016-02", "2016-02", "2016-04"])
    with pytest.raises(InputError, match="'31d' or more, or to '0d'"):
        fit(table, "month", "30d")
    assert periods(fit(table, "month", "31d")) == [("2016-01-01", "2016-02-01"), ("2016-04-01", "2016-04-01")]
    assert fit(table, "month", "0d").n_clusters == 3


def test_a_lost_zero_is_put_back():
    result = fit("dates_lost_zero.csv", "day", "1d", time_format="%d%m%Y")
    assert periods(result) == [("2024-02-01", "2024-02-02"), ("2024-02-20", "2024-02-21")]


@pytest.mark.parametrize("time_format", [None, "%Y-%m-%d %H:%M:%S %Z", "%Y-%m-%d %H:%M:%S"])
def test_zone_names_are_read(time_format):
    result = fit("zone_names.csv", "when", "1h", time_format=time_format)
    assert [start for start, _ in periods(result)] == [
        "2023-06-01 12:00:00+00:00",
        "2023-12-01 13:00:00+00:00",
    ]


def test_a_finnish_november_is_not_march():
    with pytest.raises(InputError, match=r"marraskuuta.*in English"):
        fit(at_one_place(day=["13 marraskuuta 2023"]), "day", "1d")


def starts(result):
    return [start for start, _ in periods(result)]


def test_a_band_of_clocks_is_no_offset():
    table = at_one_place(day="2024-03-14", band=["7:00-7:59", "10:00 - 10:59", "23:00-00:00", "12:00-18:00"])
    result = fit(table, ["day", "band"], "2h")
    assert starts(result) == [f"2024-03-14 {hour}:00:00" for hour in ("07", "10", "23")]
    assert clusters(result)[-1] is None
    offsets = at_one_place(when=["2024-01-14 09:30-05:00", "2024-06-14 02:00-04:00"])
    assert starts(fit(offsets, "when", "2h")) == ["2024-01-14 14:30:00+00:00", "2024-06-14 06:00:00+00:00"]


@pytest.mark.parametrize(
    "code",
    ["1900-01-01", "1899-12-30 00:00", "1969-12-31 19:00", "9999-12-31 23:59:59", "0000-00-00 00:00:00"],
)
def test_dates_that_stand_for_none_form_no_cluster(code):
    table = at_one_place(when=[code, code, "2024-03-14", "2024-03-15"])
    assert clusters(fit(table, "when", "1d")) == [None, None, 0, 0]


def test_such_dates_are_kept_near_others_or_on_request():
    assert fit(at_one_place(when=["1970-01-01", "1980-01-01"]), "when", "1d").n_clusters == 2
    assert fit(at_one_place(when=["1900-01-01", "1980-01-01"]), "when", "1d", nodata=False).n_clusters == 2


def test_plain_numbers_have_codes_and_are_no_months():
    assert clusters(fit(at_one_place(year=[-9999, 9999, 2001, 2002]), "year", 1)) == [None, None, 0, 0]
    with pytest.raises(InputError, match="'%Y%m'"):
        fit(at_one_place(month=[202312, 202401]), "month", 1)


@pytest.mark.parametrize("names", [["Year", "Day", "Month"], ["Month", "Day", "Year"]])
def test_names_tell_the_day_from_the_month(names):
    table = at_one_place(Year=2024, Month=3, Day=[4, 5])
    assert periods(fit(table, names, "1d")) == [("2024-03-04", "2024-03-05")]


@pytest.mark.parametrize(
    "days", [["2024/01/14 05:00:00+00", "2024/06/14 04:00:00+00"], ["2024-01-13T23:00Z", "2024-06-13T22:00Z"]]
)
def test_local_midnights_stored_in_utc_are_dates(days):
    table = at_one_place(day=days, hour=[9, 21])
    with pytest.raises(InputError, match="column 'hour'"):
        fit(table, "day", "2h")
    assert [start[:13] for start in starts(fit(table, ["day", "hour"], "2h"))] == [
        "2024-01-14 09",
        "2024-06-14 21",
    ]


def test_a_clock_with_a_point_gets_its_last_zeros_back():
    table = at_one_place(day="2024-03-14", clock=[9.3, 12.0, 14.05])
    result = fit(table, ["day", "clock"], "1h", time_format="%Y-%m-%d %H.%M")
    assert [start[11:16] for start in starts(result)] == ["09:30", "12:00", "14:05"]
