"""Clear the copies that a workbook keeps of a sheet's values, so that they go when the sheet is replaced."""

import re
from collections.abc import Collection, Iterable
from html import unescape
from io import BytesIO
from itertools import count
from xml.etree.ElementTree import Element, iterparse

PREFIX = r"(?:[\w.-]+:)?"
ANY_FORMULA = rb"f(?<=[<:]f)[\s/>]"  # A search is much quicker if it starts with the rare letter.
_SHARED_STRING = rf"(?s)<((?P<prefix>{PREFIX})si)\b(?:\s*/>|.*?</\1\s*>)"
_FORMULA = rf"<{PREFIX}f\b(?P<attributes>[^>]*?)(?:/>|>(?P<formula>[^<]*)</{PREFIX}f>)\s*"
_CELL = rf"""(?s)<({PREFIX}c)\b[^>]*?\br=["'](?P<name>\w+)["'][^>]*(?<!/)>.*?</\1>"""
# A stored 0 tells nothing: it is what programs write that don't work formulas out.
_RESULT = rf"<(?P<tag>{PREFIX}v)\b[^>]*>(?!0<)[^<]*</(?P=tag)>"
_SERIES_AND_CACHE = rf"(?s){_FORMULA}(?:<(?P<tag>{PREFIX}(?:\w+Cache|lvl))\b.*?</(?P=tag)>\s*)+"
_CACHED_POINT = rf"(?s)<({PREFIX}pt)\b[^>]*[^/]>.*?</\1>"


def reference_pattern(sheets: Iterable[str], defined_names: Collection[Element]) -> re.Pattern[str]:
    """What a formula has in it if it reads one of the sheets, directly or through defined names."""
    ways = [r"(?<![\w.])'?" + re.escape(sheet.replace("'", "''")) + "'?[!:]" for sheet in sheets]
    pattern, others = re.compile("|".join(ways), re.I), list(defined_names)
    while names := [each for each in others if pattern.search(each.text or "")]:
        ways += [rf"(?<![\w.]){re.escape(each.attrib['name'])}(?![\w.(])" for each in names]
        pattern, others = re.compile("|".join(ways), re.I), [each for each in others if each not in names]
    return pattern


def reads(sheet: str, reference: re.Pattern[str]) -> bool:
    """Whether any of a sheet's formulas has the `reference`."""
    return any(reference.search(unescape(each["formula"] or "")) for each in re.finditer(_FORMULA, sheet))


def without_unused_strings(shared: str, sheets: Iterable[bytes]) -> str:
    """The shared strings, emptied where none of `sheets` uses them. They keep their numbers."""
    used, numbers = set().union(*map(_strings_used, sheets)), count()
    emptied = r"<\g<1>><\g<prefix>t/></\g<1>>"
    return re.sub(
        _SHARED_STRING, lambda found: found[0] if next(numbers) in used else found.expand(emptied), shared
    )


def _strings_used(sheet: bytes) -> Collection[int]:
    used: set[int] = set()
    if re.search(rb"""s(?<=["']s)["']""", sheet):
        for _, element in iterparse(BytesIO(sheet)):
            if element.get("t") == "s":
                used.update(int(child.text) for child in element if child.tag.endswith("}v") and child.text)
            elif element.tag.endswith("}row"):
                element.clear()
    return used


def without_results(sheet: str) -> str:
    """A sheet without its formulas' stored results, which include the cells that an array formula fills."""
    sheet = re.sub(rf"(?P<source>{_FORMULA}){_RESULT}", r"\g<source>", sheet)
    arrays = [
        [_position(corner) for corner in re.findall(r"""\bref=["'](\w+):(\w+)""", each["attributes"])[0]]
        for each in re.finditer(_FORMULA, sheet)
        if re.search(r"""(?=.*\bt=["']array)(?=.*\bref=["']\w+:)""", each["attributes"])
    ]

    def cleared(cell: re.Match[str]) -> str:
        column, row = _position(cell["name"])
        is_filled = any(
            first[0] <= column <= last[0] and first[1] <= row <= last[1] for first, last in arrays
        )
        return re.sub(_RESULT, "", cell[0]) if is_filled else cell[0]

    return re.sub(_CELL, cleared, sheet) if arrays else sheet


def _position(cell: str) -> tuple[str, int]:
    """The column and row of a name such as AB12, in a form that sorts."""
    column = cell.rstrip("0123456789")
    return column.rjust(3), int(cell.removeprefix(column))


def without_cached_points(chart: str, reference: re.Pattern[str]) -> str:
    """A chart, without its own copy of the series that have the `reference`."""

    def cleared(series: re.Match[str]) -> str:
        is_stale = reference.search(unescape(series["formula"] or ""))
        return re.sub(_CACHED_POINT, "", series[0]) if is_stale else series[0]

    return re.sub(_SERIES_AND_CACHE, cleared, chart)
