"""Put one sheet into a workbook that exists.

No library copies a workbook whole, so the sheet's part goes into the zip, and the few parts that list sheets
and formats are edited as text. The others keep their bytes, but for copies of a replaced sheet's values.
"""

import posixpath
import re
import zipfile
from functools import cached_property
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring
from xml.sax.saxutils import quoteattr

from geocluster.errors import InputError
from geocluster.layers.writers.archives import cant_add
from geocluster.layers.writers.tables import sheet_copies
from geocluster.layers.writers.tables.sheet_copies import PREFIX

_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
_BOOK, _LINKS, _TYPES = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "[Content_Types].xml"
_DATE, _DATE_AND_TIME = 14, 22  # These number formats are built in, and follow the reader's locale.
# The settings for calculation follow the last of these elements that a workbook has.
_BEFORE_CALCULATION = "sheets|functionGroups|externalReferences|definedNames"
_FILLED = rb"<(?:\w+:)?(?:v|is)[\s>]"
_INSIDE_SHEET = {
    "protection": rb'sheetProtection [^<>]*\bsheet="(1|true)"',
    "formulas": sheet_copies.ANY_FORMULA,
}
_PLAIN_WORDS = {"drawing": "drawings such as charts", "vmlDrawing": "comments", "threadedComment": "comments"}


def check_name(name: str) -> None:
    """Refuse a name that a spreadsheet wouldn't open."""
    too_long = len(name.encode("utf-16-le")) > 2 * 31
    if too_long or re.search(r"[\[\]:*?/\\]|^'|'$|_x[0-9A-Fa-f]{4}_", name) or name.casefold() == "history":
        raise InputError(
            f"A sheet can't be called {name!r}. Its name has up to 31 characters, none of "
            "[ ] : * ? / \\, and no apostrophe at either end, and it isn't History."
        )


class WorkbookParts:
    """The parts of a workbook's zip, and what its sheets hold."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._book, self._links = fromstring(archive.read(_BOOK)), fromstring(archive.read(_LINKS))
        self._sheets = self._book.findall("{*}sheets/{*}sheet")
        by_id = {each.get("Id"): each for each in self._links}
        self.sheet_links = {
            each.attrib["name"]: by_id[link]
            for each in self._sheets
            for key, link in each.items()
            if key.endswith("}id")
        }

    def is_in_use(self, sheet: str) -> bool:
        """Whether a sheet has anything in it."""
        cells = self._archive.read(_part(self.sheet_links[sheet]))
        return bool(re.search(_FILLED, cells) or self.more_than_values(sheet))

    def more_than_values(self, sheet: str) -> set[str]:
        """What else would go with a sheet, in a user's words."""
        link = self.sheet_links[sheet]
        kinds, part = {_kind(link)}, _part(link)
        if _links_of(part) in self._archive.namelist():
            kinds |= set(map(_kind, fromstring(self._archive.read(_links_of(part)))))
        cells = self._archive.read(part)
        kinds |= {kind for kind, pattern in _INSIDE_SHEET.items() if re.search(pattern, cells)}
        return {
            _PLAIN_WORDS.get(each, each) for each in kinds - {"worksheet", "hyperlink", "printerSettings"}
        }

    def _parts(self, kind: str) -> list[str]:
        return [_part(link) for link in self._links if _kind(link) == kind]


class Slot(WorkbookParts):
    """Where the sheet `name` goes in the workbook `archive`: over its namesake, or after the last sheet."""

    def __init__(self, archive: zipfile.ZipFile, name: str, path: Path) -> None:
        super().__init__(archive)
        if self._book.tag != f"{_MAIN}workbook":
            raise cant_add(path, "it is in the Strict Open XML format")
        if any(each.startswith("_xmlsignatures/") for each in archive.namelist()):
            raise cant_add(path, "that would break its digital signature")
        self._name, self._replaced = name, None
        self._defined_names = list(self._book.iter(f"{_MAIN}definedName"))
        self.counts_from_1904 = self._is_set("workbookPr", "date1904")
        for own in (each for each in self.sheet_links if each.lower() == name.lower()):
            self._replaced = _part(self.sheet_links[own])
            if held := self.more_than_values(own) - {"formulas"}:
                raise cant_add(path, f"its sheet {name!r} has more than cells ({', '.join(sorted(held))})")
            if self._parts("revisionHeaders") or self._feeds_pivot_table():
                raise cant_add(path, f"a pivot table or tracked changes keep a copy of its sheet {name!r}")
        if self._replaced is None and self._is_set("workbookProtection", "lockStructure"):
            raise cant_add(path, "its list of sheets is protected")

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
        removed = []
        if self._replaced is not None:
            removed = [_links_of(self._replaced), *self._recalculate(parts), *self._drop_thumbnail(parts)]
            parts |= self._without_copies()
        target = self._replaced or self._add(parts)
        return {
            **{name: xml.encode() for name, xml in parts.items()},
            **dict.fromkeys(removed),
            target: sheet,
        }

    def _is_set(self, tag: str, attribute: str) -> bool:
        return any(each.get(attribute) in ("1", "true") for each in self._book.findall(_MAIN + tag))

    @cached_property
    def _dependents(self) -> dict[str, str]:
        """The other sheets whose formulas read the replaced one, directly or through one another."""
        others = {
            name: cells.decode()
            for name, part in zip(self.sheet_links, map(_part, self.sheet_links.values()), strict=True)
            if part != self._replaced
            and re.search(sheet_copies.ANY_FORMULA, cells := self._archive.read(part))
        }
        found: dict[str, str] = {}
        while True:
            reference = sheet_copies.reference_pattern([self._name, *found], self._defined_names)
            if not (more := [name for name, cells in others.items() if sheet_copies.reads(cells, reference)]):
                return found
            found |= {name: others.pop(name) for name in more}

    def _feeds_pivot_table(self) -> bool:
        caches = (fromstring(self._archive.read(part)) for part in self._parts("pivotCacheDefinition"))
        reference = sheet_copies.reference_pattern([self._name, *self._dependents], self._defined_names)
        return any(
            reference.search("'{}'!".format(source.get("sheet", "").replace("'", "''")))
            or reference.search(source.get("name", ""))
            for cache in caches
            for source in cache.iterfind("{*}cacheSource//*")
        )

    def _without_copies(self) -> dict[str, str]:
        """The other parts that may hold the replaced sheet's values, without them."""
        read = self._archive.read
        others = [part for part in map(_part, self.sheet_links.values()) if part != self._replaced]
        charts = [each for each in self._archive.namelist() if re.fullmatch(r"xl/.*charts/[^/]+\.xml", each)]
        reference = sheet_copies.reference_pattern([self._name, *self._dependents], self._defined_names)
        cleared = {
            _part(self.sheet_links[name]): sheet_copies.without_results(cells)
            for name, cells in self._dependents.items()
        }
        for part in charts:
            cleared[part] = sheet_copies.without_cached_points(read(part).decode(), reference)
        for part in self._parts("sharedStrings"):
            cleared[part] = sheet_copies.without_unused_strings(read(part).decode(), map(read, others))
        return cleared

    def _drop_thumbnail(self, parts: dict[str, str]) -> list[str]:
        """Unlist the workbook's preview, which may be a picture of the old sheet, and return its part."""
        links = self._archive.read("_rels/.rels").decode()
        parts["_rels/.rels"] = _without_entry(links, "thumbnail")
        parts[_TYPES] = _without_entry(parts[_TYPES], "thumbnail")
        return [each.attrib["Target"].lstrip("/") for each in fromstring(links) if _kind(each) == "thumbnail"]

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
            *_, last = re.finditer(rf"</({PREFIX})(?:{_BEFORE_CALCULATION})\s*>", book)
            empty = re.match(rf"(\s*<{PREFIX}(?:{_BEFORE_CALCULATION})\b[^>]*/>)*", book[last.end() :])
            at = last.end() + (empty.end() if empty else 0)
            book = f"{book[:at]}<{last[1]}calcPr/>{book[at:]}"
        parts[_BOOK] = re.sub(rf"<{PREFIX}calcPr\b", r'\g<0> fullCalcOnLoad="1"', book)
        for name in (_LINKS, _TYPES):
            parts[name] = _without_entry(parts[name], "calcChain")
        return self._parts("calcChain")

    def _date_style(self, parts: dict[str, str], number_format: int) -> int:
        """The number of a cell style with that format. It is added after the others if there is none."""
        name = self._parts("styles")[0]
        xml = parts.get(name) or self._archive.read(name).decode()
        wanted = {"numFmtId": str(number_format), "fontId": "0", "fillId": "0", "borderId": "0"}
        wanted["applyNumberFormat"] = "1"
        styles = [each.attrib for each in fromstring(xml).findall(f"{_MAIN}cellXfs/{_MAIN}xf")]
        if wanted in styles:
            return styles.index(wanted)
        xml = _appended(xml, "cellXfs", "xf " + " ".join(f'{key}="{value}"' for key, value in wanted.items()))
        parts[name] = re.sub(rf"(<{PREFIX}cellXfs)\b[^>]*>", rf'\1 count="{len(styles) + 1}">', xml)
        return len(styles)


def _appended(xml: str, parent: str, entry: str) -> str:
    """`xml` with the empty element `entry` as the last child of `parent`, and in the same namespace."""
    (end,) = re.finditer(rf"</({PREFIX}){parent}\s*>", xml)
    return f"{xml[: end.start()]}<{end[1]}{entry}/>{xml[end.start() :]}"


def _without_entry(xml: str, word: str) -> str:
    """A list of links or of content types, without the entries that have `word` in them."""
    return re.sub(rf"<({PREFIX}(?:Relationship|Override))\s[^>]*{word}[^>]*>(\s*</\1>)?", "", xml)


def _kind(link: Element) -> str:
    return link.attrib["Type"].rpartition("/")[2]


def _part(link: Element) -> str:
    return posixpath.normpath(posixpath.join("/xl", link.attrib["Target"])).lstrip("/")


def _links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return f"{folder}/_rels/{name}.rels"
