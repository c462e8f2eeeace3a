"""One-way streets, as road datasets spell them."""

import numpy as np
import pandas as pd

from geocluster.arrays import Bools
from geocluster.columns.ids import id_text
from geocluster.errors import ROWS, InputError, name_rows, option
from geocluster.layers.layer import Layer
from geocluster.notices import notice
from geocluster.roads.reading.columns import BLANKS, columns_named, words_of

# F and T say that travel goes from or towards a line's first vertex.
_FORWARD_CODES, _BACKWARD_CODES = {"f", "ft"}, {"t", "tf"}
_FORWARD = _FORWARD_CODES | {"yes", "y", "true", "1", "oneway", "forward", "with", "positive", "indirection"}
_BACKWARD = _BACKWARD_CODES | {"-1", "reverse", "reversed", "backward", "against", "negative"}
_BACKWARD |= {"inoppositedirection"}
_BOTH = {"no", "n", "false", "0", "b", "both", "twoway", "bothways", "bothdirections", "bidirectional"}
_BOTH |= {"alternating", ""}
# A reversible road changes direction by the hour, so no trip can rely on it.
_CLOSED = {"closed", "reversible"}
_ONEWAY = "(is)?[ _]?one[ _-]?way"


def read_directions(layer: Layer, oneway: str | bool | None, has_line: Bools) -> Bools:
    """Whether each row is open forward, and backward. By default, a column named like "oneway" says."""
    usual = columns_named(layer, _ONEWAY) or columns_named(
        layer, f"{_ONEWAY}[ _]?(dir(ection)?|fl(ag)?|ind|code)"
    )
    if oneway is False or not (oneway or usual):
        return np.array([has_line, has_line])
    column = oneway if isinstance(oneway, str) else usual[0] if usual else "oneway"
    values, turn_off = layer.values(column), f"To ignore the column, set {option('oneway')} to False (none)."
    try:
        codes, distinct = pd.factorize(values[has_line], use_na_sentinel=False)
    except TypeError:
        raise InputError(f"Column {column!r} holds lists or objects, not directions. {turn_off}") from None
    words = [_word(value) for value in distinct]
    present = set(words)

    def rows_with(wanted: set[str]) -> Bools:
        flags = np.zeros(len(values), dtype=bool)
        flags[has_line] = np.array([word in wanted for word in words])[codes]
        return flags

    if unknown := present - _FORWARD - _BACKWARD - _BOTH - _CLOSED:
        rows = np.flatnonzero(rows_with(unknown))
        raise InputError(
            f"Column {column!r} has an unknown direction in {ROWS}, such as {str(values[rows[0]])[:60]!r}. "
            "Use yes, 1, F or FT for the way that a line is drawn; -1, T or TF for the other way; and "
            f"no, 0, B or nothing for both. {turn_off}",
            rows=rows,
        )
    if present - {""} == {"t", "f"}:
        raise InputError(
            f"Column {column!r} holds only T and F, which could mean true and false, or towards and from a "
            f"line's start. Spell them yes and no, or TF and FT. {turn_off}"
        )
    # N means "no travel" in a column of codes that has another spelling for two-way streets.
    has_codes = present & (_FORWARD_CODES | _BACKWARD_CODES) and present & {"", "b"} and "y" not in present
    closed = _CLOSED | {"n"} if has_codes else _CLOSED
    if present & closed:
        rows = np.flatnonzero(rows_with(closed))
        notice(f"Column {column!r} closes the network's lines to all travel in {name_rows(rows)}.")
    is_open = np.array([rows_with((_FORWARD | _BOTH) - closed), rows_with((_BACKWARD | _BOTH) - closed)])
    for name in columns_named(layer, "junction"):  # OpenStreetMap takes a roundabout's direction for granted.
        is_open[1] &= ~(rows_with({""}) & words_of(layer, name).isin(("roundabout", "circular")).to_numpy())
    if oneway is None and (count := np.sum(is_open[0] != is_open[1])):
        notice(
            f"Column {column!r} makes {count:,} of the network's {has_line.sum():,} rows one-way. {turn_off}"
        )
    return is_open


def _word(value: object) -> str:
    if (text := id_text(value).lower()) in BLANKS:
        return ""
    return text if text == "-1" else "".join(text.replace("-", " ").replace("_", " ").split())
