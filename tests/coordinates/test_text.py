import contextlib
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geocluster.coordinates.tables.text import parse_angles, parse_numbers, split_pair_text
from geocluster.errors import InputError

FORMS = [
    "{d}°{m}′{s}″{h}",
    "{d}° {m}' {s}\" {h}",
    "{h} {d}º{m}’{s}”",
    "{d} {m} {s} {h}",
    "{d}:{m}:{s}{h}",
    "{d}d{m}m{s}s{h}",
    "{sign}{d}°{m}'{s}''",
    "{sign}{d}度{m}分{s}秒",
]


def angle(text, axis="lat"):
    return parse_angles(pa.array([text]), "c", axis)[0]


@given(
    st.integers(0, 179),
    st.integers(0, 59),
    st.integers(0, 59_999),
    st.booleans(),
    st.sampled_from(FORMS),
    st.sampled_from(".,"),
    st.sampled_from([("lat", "NS"), ("lon", "EW"), ("lat", "ns")]),
)
def test_degrees_minutes_and_seconds(degrees, minutes, milliseconds, negative, form, mark, axis):
    seconds = f"{milliseconds / 1000:g}".replace(".", mark)
    text = form.format(d=degrees, m=minutes, s=seconds, h=axis[1][negative], sign="−" * negative)
    size = degrees + minutes / 60 + milliseconds / 3_600_000
    assert angle(text, axis[0]) == pytest.approx(-size if negative else size, abs=1e-12)


@given(st.floats(-360, 360), st.sampled_from(["{}", " {} ", "{}°", "\u200e{}\u00a0"]), st.sampled_from("-−–"))
def test_decimal_degrees_keep_every_bit(value, form, minus):
    text = form.format(f"{Decimal(repr(value)):f}").replace("-", minus)
    assert angle(text, "lon") == angle(text.replace(".", ","), "lon") == value


@given(st.text("0123456789.,-+°'\" NSEWe:−x", max_size=12) | st.text(max_size=6))
def test_any_text_is_read_or_refused_plainly(text):
    for parse in (lambda: angle(text), lambda: parse_numbers(pa.array([text]), "c")[0]):
        with contextlib.suppress(InputError):
            assert isinstance(parse(), float)


@given(st.floats(-90, 90), st.floats(-180, 180), st.sampled_from(["{}, {}", "({},{})", "{} {}", "{} / {}"]))
def test_pairs_split_into_their_two_numbers(lat, lon, form):
    first, second, unreadable = split_pair_text(pa.array([form.format(lat, lon)]))
    assert not unreadable.any()
    assert (parse_angles(first, "c", "lat")[0], parse_angles(second, "c", "lon")[0]) == (lat, lon)


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", "\u00a0,", " .", "'."]))
def test_grouped_numbers(cents, marks):
    text = f"{cents / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
    assert parse_numbers(pa.array([text]), "c")[0] == cents / 100


@pytest.mark.parametrize(
    ("text", "degrees"),
    [
        ("33.9 S", -33.9),
        ("-33.9 S", -33.9),
        ("-0°30'", -0.5),
        ("３５．５", 35.5),
        ("35°30.6'N", 35.51),
        ("(3.5)", -3.5),
    ],
)
def test_typed_latitudes(text, degrees):
    assert angle(text) == pytest.approx(degrees)


@pytest.mark.parametrize(
    "text", ["35°61'", "35.5°30'", "35 E", "N 35 S", "about 35", "35.1.2", "35.1, 139.2"]
)
def test_what_is_no_latitude_is_refused(text):
    with pytest.raises(InputError, match="isn't a latitude in row 0"):
        angle(text)


@pytest.mark.parametrize("text", ["", " ", "NA", "n/a", "NULL", "-", "#N/A", "nan"])
def test_words_for_missing(text):
    assert np.isnan(angle(text))
    assert np.isnan(parse_numbers(pa.array([text]), "c")[0])


def test_a_comma_with_two_meanings_is_settled_by_its_column_or_table_or_refused():
    assert parse_numbers(pa.array(["1,234", "0,5"]), "c").tolist() == [1.234, 0.5]
    assert parse_numbers(pa.array(["1,234", "1,000,000"]), "c").tolist() == [1234, 1e6]
    assert parse_numbers(pa.array(["1,234"]), "c", ".").tolist() == [1234]
    assert parse_numbers(pa.array(["1.234"]), "c", ",").tolist() == [1234]
    assert parse_numbers(pa.array(["1.234", "0.5"]), "c", ",").tolist() == [1.234, 0.5]
    with pytest.raises(InputError, match="decimals or thousands"):
        parse_numbers(pa.array(["1,234"]), "c")
    with pytest.raises(InputError, match="isn't a number"):
        parse_numbers(pa.array(["1,5", "2.5"]), "c")
