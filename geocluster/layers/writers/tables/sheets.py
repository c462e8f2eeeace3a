"""Put one sheet into a workbook that exists.

No library copies a workbook whole, so the sheet's part goes into the zip, and the few parts that list sheets
and formats are edited as text. All the others keep their bytes.
"""

import posixpath
import re
import zipfile
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring
from xml.sax.saxutils import quoteattr

from geocluster.errors import InputError
from geocluster.layers.writers.archives import cant_add

_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
_BOOK, _LINKS, _TYPES = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "[Content_Types].xml"
_DATE, _DATE_AND_TIME = 14, 22  # These number formats are built in, and follow the reader's locale.
# The settings for calculation follow the last of these elements that a workbook has.
_BEFORE_CALCULATION = "sheets|functionGroups|externalReferences|definedNames"
_PREFIX = r"(?:[\w.-]+:)?"


def check_name(name: str) -> None:
    """Refuse a name that a spreadsheet wouldn't open."""
    too_long = len(name.encode("utf-16-le")) > 2 * 31
    if too_long or re.search(r"[\[\]:*?/\\]|^'|'$|_x[0-9A-Fa-f]{4}_", name) or name.casefold() == "history":
        raise InputError(
            f"A sheet can't be called {name!r}. Its name has up to 31 characters, none of "
            "[ ] : * ? / \\, and no apostrophe at either end, and it isn't History."
        )


class Slot:
    """Where the sheet `name` goes in the workbook `archive`: over its namesake, or after the last sheet."""

    def __init__(self, archive: zipfile.ZipFile, name: str, path: Path) -> None:
        self._archive, self._name = archive, name
        self._book, self._links = fromstring(archive.read(_BOOK)), fromstring(archive.read(_LINKS))
        if self._book.tag != f"{_MAIN}workbook":
            raise cant_add(path, "it is in the Strict Open XML format")
        if any(each.startswith("_xmlsignatures/") for each in archive.namelist()):
            raise cant_add(path, "that would break its digital signature")
        self._sheets = self._book.findall(f"{_MAIN}sheets/{_MAIN}sheet")
        own = next((each for each in self._sheets if each.attrib["name"].lower() == name.lower()), None)
        self._replaced = None
        if own is not None:
            link = {each.get("Id"): each for each in self._links}[own.attrib[f"{{{_RELATIONS}}}id"]]
            self._replaced = _part(link)
            if held := self._more_than_cells(link):
                raise cant_add(path, f"its sheet {name!r} has more than cells ({', '.join(sorted(held))})")
        elif self._is_set("workbookProtection", "lockStructure"):
            raise cant_add(path, "its list of sheets is protected")
        self.counts_from_1904 = self._is_set("workbookPr", "date1904")

    def changes(self, alone: zipfile.ZipFile) -> dict[str, bytes | None]:
        """The parts to write or remove for the one sheet of `alone`. Only its dates have a style."""
        parts = {name: self._archive.read(name).decode() for name in (_BOOK, _LINKS, _TYPES)}
        # Two selected sheets are a group, and whatever is typed into one goes into both.
        sheet = alone.read("xl/worksheets/sheet1.xml").replace(b' tabSelected="1"', b"", 1)
        # XlsxWriter lists the formats in the order of their styles, which it numbers from 1.
        if formats := re.findall(rb'formatCode="([^"]*)"', alone.read("xl/styles.xml")):
            styles = [self._date_style(parts, _DATE_AND_TIME if b":" in each else _DATE) for each in formats]
            cell = rb'(<c r="\w+" s=")(\d)"'
            sheet = re.sub(cell, lambda found: b'%s%d"' % (found[1], styles[int(found[2]) - 1]), sheet)
        removed = [] if self._replaced is None else [_links_of(self._replaced), *self._recalculate(parts)]
        target = self._replaced or self._add(parts)
        return {
            **{name: xml.encode() for name, xml in parts.items()},
            **dict.fromkeys(removed),
            target: sheet,
        }

    def _is_set(self, tag: str, attribute: str) -> bool:
        return any(each.get(attribute) in ("1", "true") for each in self._book.findall(_MAIN + tag))

    def _more_than_cells(self, link: Element) -> set[str]:
        """What would go with the sheet. Other sheets may depend on its tables."""
        kinds, part = {_kind(link)}, _part(link)
        if _links_of(part) in self._archive.namelist():
            kinds |= set(map(_kind, fromstring(self._archive.read(_links_of(part)))))
        if re.search(rb'[<:]sheetProtection [^>]*\bsheet="(1|true)"', self._archive.read(part)):
            kinds.add("protection")
        return kinds - {"worksheet", "hyperlink", "printerSettings"}

    def _add(self, parts: dict[str, str]) -> str:
        taken = {each.lower() for each in (*self._archive.namelist(), *(e.attrib["Id"] for e in self._links))}
        part = next(name for n in count(1) if (name := f"xl/worksheets/sheet{n}.xml") not in taken)
        link = next(f"rId{n}" for n in count(1) if f"rid{n}" not in taken)
        number = 1 + max(int(each.attrib["sheetId"]) for each in self._sheets)
        entry = f'sheet xmlns:r="{_RELATIONS}" name={quoteattr(self._name)} sheetId="{number}" r:id="{link}"'
        parts[_BOOK] = _appended(parts[_BOOK], "sheets", entry)
        entry = f'Relationship Id="{link}" Type="{_RELATIONS}/worksheet" Target="{part.removeprefix("xl/")}"'
        parts[_LINKS] = _appended(parts[_LINKS], "Relationships", entry)
        entry = f'Override PartName="/{part}" ContentType="{_SHEET_TYPE}"'
        parts[_TYPES] = _appended(parts[_TYPES], "Types", entry)
        return part

    def _recalculate(self, parts: dict[str, str]) -> list[str]:
        """Have formulas worked out afresh. Return the stored order of calculation, which has to go.

        That order lists the old sheet's formulas, and Excel calls a workbook damaged if they aren't there.
        """
        book = re.sub(r"""\sfullCalcOnLoad=["']\w+["']""", "", parts[_BOOK])
        if self._book.find(f"{_MAIN}calcPr") is None:
            *_, last = re.finditer(rf"</({_PREFIX})(?:{_BEFORE_CALCULATION})\s*>", book)
            empty = re.match(rf"(\s*<{_PREFIX}(?:{_BEFORE_CALCULATION})\b[^>]*/>)*", book[last.end() :])
            at = last.end() + (empty.end() if empty else 0)
            book = f"{book[:at]}<{last[1]}calcPr/>{book[at:]}"
        parts[_BOOK] = re.sub(rf"<{_PREFIX}calcPr\b", r'\g<0> fullCalcOnLoad="1"', book)
        for name, tag in ((_LINKS, "Relationship"), (_TYPES, "Override")):
            entry = rf"<({_PREFIX}{tag})\s[^>]*calcChain[^>]*>(\s*</\1>)?"
            parts[name] = re.sub(entry, "", parts[name])
        return [_part(link) for link in self._links if _kind(link) == "calcChain"]

    def _date_style(self, parts: dict[str, str], number_format: int) -> int:
        """The number of a cell style with that format. It is added after the others if there is none."""
        name = {_kind(link): _part(link) for link in self._links}["styles"]
        xml = parts.get(name) or self._archive.read(name).decode()
        wanted = {"numFmtId": str(number_format), "fontId": "0", "fillId": "0", "borderId": "0"}
        wanted["applyNumberFormat"] = "1"
        styles = [each.attrib for each in fromstring(xml).findall(f"{_MAIN}cellXfs/{_MAIN}xf")]
        if wanted in styles:
            return styles.index(wanted)
        xml = _appended(xml, "cellXfs", "xf " + " ".join(f'{key}="{value}"' for key, value in wanted.items()))
        parts[name] = re.sub(rf"(<{_PREFIX}cellXfs)\b[^>]*>", rf'\1 count="{len(styles) + 1}">', xml)
        return len(styles)


def _appended(xml: str, parent: str, entry: str) -> str:
    """`xml` with the empty element `entry` as the last child of `parent`, and in the same namespace."""
    (end,) = re.finditer(rf"</({_PREFIX}){parent}\s*>", xml)
    return f"{xml[: end.start()]}<{end[1]}{entry}/>{xml[end.start() :]}"


def _kind(link: Element) -> str:
    return link.attrib["Type"].rpartition("/")[2]


def _part(link: Element) -> str:
    return posixpath.normpath(posixpath.join("/xl", link.attrib["Target"])).lstrip("/")


def _links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return f"{folder}/_rels/{name}.rels"
