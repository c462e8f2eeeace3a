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
# A stored 0 tells nothing: it is what programs write that don't work formulas out.
_FORMULA_AND_RESULT = rf"(?P<source>{_FORMULA})(?:<(?P<tag>{PREFIX}v)\b[^>]*>(?!0<)[^<]*</(?P=tag)>)?"
_SERIES_AND_CACHE = rf"(?s){_FORMULA}(?:<(?P<tag>{PREFIX}(?:\w+Cache|lvl))\b.*?</(?P=tag)>\s*)+"
_CACHED_POINT = rf"(?s)<({PREFIX}pt)\b[^>]*[^/]>.*?</\1>"


def reference_pattern(sheet: str, defined_names: Iterable[Element]) -> re.Pattern[str]:
    """What a formula has in it if it reads the sheet, directly or through a defined name."""
    direct = r"(?<![\w.])'?" + re.escape(sheet.replace("'", "''")) + "'?[!:]"
    names = [each.attrib["name"] for each in defined_names if re.search(direct, each.text or "", re.I)]
    return re.compile(
        "|".join([direct, *(rf"(?<![\w.]){re.escape(name)}(?![\w.(])" for name in names)]), re.I
    )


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


def without_results(sheet: str, reference: re.Pattern[str]) -> str:
    """Another sheet, without the stored results of the formulas that have the `reference`."""
    stale_groups: set[str] = set()  # Only the first cell of a shared formula spells it out.

    def cleared(cell: re.Match[str]) -> str:
        group = re.findall(r"""\bsi=["'](\d+)""", cell["attributes"])
        if not (reference.search(unescape(cell["formula"] or "")) or stale_groups.intersection(group)):
            return cell[0]
        stale_groups.update(group)
        return cell["source"]

    return re.sub(_FORMULA_AND_RESULT, cleared, sheet)


def without_cached_points(chart: str, reference: re.Pattern[str]) -> str:
    """A chart, without its own copy of the series that have the `reference`."""

    def cleared(series: re.Match[str]) -> str:
        is_stale = reference.search(unescape(series["formula"] or ""))
        return re.sub(_CACHED_POINT, "", series[0]) if is_stale else series[0]

    return re.sub(_SERIES_AND_CACHE, cleared, chart)
