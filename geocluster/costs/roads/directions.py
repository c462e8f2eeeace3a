"""One-way streets, as road datasets spell them."""

import numpy as np
import pandas as pd

from geocluster.arrays import Bools
from geocluster.costs.ids import id_text
from geocluster.errors import ROWS, InputError, name_rows
from geocluster.notices import notice

# F and T say that travel goes from or towards a line's first vertex.
_FORWARD_CODES, _BACKWARD_CODES = {"f", "ft"}, {"t", "tf"}
_FORWARD = _FORWARD_CODES | {"yes", "y", "true", "1", "oneway", "forward", "with", "positive", "indirection"}
_BACKWARD = _BACKWARD_CODES | {"-1", "reverse", "reversed", "backward", "against", "negative"}
_BACKWARD |= {"inoppositedirection"}
_BOTH = {"", "no", "n", "false", "0", "b", "both", "twoway", "bothways", "bothdirections", "bidirectional"}
_BOTH |= {"alternating", "reversible", "na", "nan", "null", "none"}
_CLOSED = {"closed"}


def read_directions(values: np.ndarray, column: str, has_line: Bools) -> tuple[Bools, Bools]:
    """Whether each row is open forward, and backward. Rows with no line are closed."""
    try:
        codes, distinct = pd.factorize(values[has_line], use_na_sentinel=False)
    except TypeError:
        raise InputError(f"Column {column!r} holds lists or objects, not directions.") from None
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
            "no, 0, B or nothing for both.",
            rows=rows,
        )
    if present - {""} == {"t", "f"}:
        raise InputError(
            f"Column {column!r} holds only T and F, which could mean true and false, or towards and from a "
            "line's start. Spell them yes and no, or TF and FT."
        )
    # N means "no travel" in a column of codes that has another spelling for two-way streets.
    has_codes = present & (_FORWARD_CODES | _BACKWARD_CODES) and present & {"", "b"} and "y" not in present
    closed = _CLOSED | {"n"} if has_codes else _CLOSED
    if present & closed:
        rows = np.flatnonzero(rows_with(closed))
        notice(f"Column {column!r} closes the network's lines to all travel in {name_rows(rows)}.")
    return rows_with((_FORWARD | _BOTH) - closed), rows_with((_BACKWARD | _BOTH) - closed)


def _word(value: object) -> str:
    text = id_text(value).lower()
    return text if text == "-1" else "".join(text.replace("-", " ").replace("_", " ").split())
