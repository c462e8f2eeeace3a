from hypothesis import given
from hypothesis import strategies as st

from geocluster.maps.text import printable, text_size_pt, wrapped


@given(st.text(max_size=200), st.integers(20, 500))
def test_wrapped_text_fits_and_loses_no_letter(text, width_pt):
    lines = wrapped(text, 8, width_pt).split("\n")
    assert "".join("".join(lines).split()) == "".join(printable(text).split())
    assert all(len(line) <= 10 or text_size_pt(line, 8)[0] <= width_pt for line in lines)
