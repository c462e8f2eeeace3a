"""The ways that people name coordinate columns."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from geocluster.errors import InputError

# Spellings are in lower case and without accents, as `_words` leaves them.
_WORDS = {
    "lat": "lat latitude latitud latitudine lattitude latdd breite breitengrad breedtegraad breddegrad "
    "breddgrad leveysaste enlem lintang широта 緯度 纬度 위도 北緯",
    "lon": "lon lng long longitude longitud longitudine longtitude londd longdd lange laenge langengrad "
    "laengengrad lengtegraad lengdegrad længdegrad langdgrad pituusaste boylam bujur долгота довгота "
    "経度 经度 經度 경도 東経",
    "x": "x easting eastings xcoord",
    "y": "y northing northings ycoord",
}
_AXIS_OF_WORD = {word: axis for axis, words in _WORDS.items() for word in words.split()}
# Many languages say "geographic width" and "geographic length". The nouns alone would match dimensions.
_PHRASES = {
    "lat": "szer(okosc)? geo(gr?|graficzna)?|zemepisna sirka|(geografska|zemljopisna) sirina"
    "|foldrajzi szelesseg|географска ширина|γεωγραφικο πλατοσ|vi do|(خط|دائرة) (ال)?عرض|عرض جغرافیایی"
    "|קו רוחב|अक्षांश|অক্ষাংশ|ละติจูด",
    "lon": "dl(ug|ugosc)? geo(gr?|graficzna)?|zemepisna (delka|dlzka)|(geografska|zemljopisna) duzina"
    "|foldrajzi hosszusag|географска (дължина|дужина)|γεωγραφικο μηκοσ|kinh do|خط (ال)?طول|طول جغرافیایی"
    "|קו אורך|देशांतर|देशान्तर|দ্রাঘিমাংশ|ลองจิจูด",
}
_PHRASE = re.compile(
    "|".join(
        rf"(?<![^\W_])(?P<{axis}>{phrases})(?![^\W_])".replace(" ", r"[\W_]*")
        for axis, phrases in _PHRASES.items()
    )
)
_WITHOUT_ACCENTS = str.maketrans("łđı", "ldi") | dict.fromkeys(range(0x300, 0x370))
_QUALIFIERS = {"dd", "deg", "degree", "degrees", "dec", "decimal", "dms", "wgs", "wgs84", "84", "4326"}
_XY_QUALIFIERS = {"point", "coord", "coordinate", "座標"}
_GLUED = re.compile("(緯度|纬度|위도|経度|经度|經度|경도|座標|latitude|longitude)")
_WKT_NAMES = {"wkt", "geometry", "geom", "the geom", "wkt geom", "geom wkt", "geometry wkt", "shape"}
_PAIR_WORDS = {"location", "coordinates", "coords", "position", "point", "gps", "geolocation", "位置", "座標"}
_PARTS = {
    **dict.fromkeys(("min", "mins", "minute", "minutes"), "minutes"),
    **dict.fromkeys(("sec", "secs", "second", "seconds"), "seconds"),
    **dict.fromkeys(("dir", "direction", "ref", "hem", "hemi", "hemisphere", "ns", "ew"), "hemisphere"),
}
_HEMISPHERE_NAMES = {"lat": ("ns", "n s"), "lon": ("ew", "e w")}
_HEMISPHERES = {
    "lat": ({"s", "south", "sur", "sud", "sul", "南緯"}, {"n", "north", "norte", "nord"}),
    "lon": ({"w", "west", "oeste", "ouest", "西経"}, {"e", "east", "este", "leste", "est"}),
}
_COLUMNS_NAMED = 12


class ColumnPair(NamedTuple):
    """Two columns that could be the coordinates. `kind` is "lonlat", "prefixed" or "xy"."""

    x: str
    y: str
    kind: str


def coordinate_pairs(names: Sequence[str]) -> list[ColumnPair]:
    """Every pair of columns whose names say longitude and latitude, or x and y.

    >>> coordinate_pairs(["fare", "Pickup_Lat", "Pickup_Lng"])
    [ColumnPair(x='Pickup_Lng', y='Pickup_Lat', kind='prefixed')]
    """
    found: dict[tuple[str, str], list[str]] = {}
    for name in names:
        words = _words(name)
        axes = [_AXIS_OF_WORD[word] for word in words if word in _AXIS_OF_WORD]
        if axes in (["x"], ["y"]):
            if len(set(words) - _XY_QUALIFIERS) == 1:
                found.setdefault((axes[0], ""), []).append(name)
        elif len(geographic := [axis for axis in axes if axis in ("lat", "lon")]) == 1:
            rest = " ".join(word for word in words if word not in _AXIS_OF_WORD)
            found.setdefault((geographic[0], rest), []).append(name)
    return [
        ColumnPair(x, y, "xy" if axis == "x" else "prefixed" if rest else "lonlat")
        for (axis, rest), xs in found.items()
        for x in xs[:_COLUMNS_NAMED]
        for y in found.get(({"lon": "lat", "x": "y"}.get(axis, ""), rest), [])[:_COLUMNS_NAMED]
    ]


def companions(names: Sequence[str], name: str, axis: str) -> dict[str, str]:
    """The columns named as the minutes, seconds or hemisphere of the column `name`.

    >>> companions(["GPSLatitude", "GPSLatitudeRef"], "GPSLatitude", "lat")
    {'hemisphere': 'GPSLatitudeRef'}
    """
    found, stem = {}, _words(name)
    for other in names:
        words = _words(other)
        if words and words[:-1] == stem and words[-1] in _PARTS:
            found[_PARTS[words[-1]]] = other
        elif " ".join(words) in _HEMISPHERE_NAMES[axis]:
            found.setdefault("hemisphere", other)
    return found


def names_negative_hemisphere(names: Sequence[str], name: str, axis: str) -> bool:
    """Whether the column `name` says that its latitudes are south, or its longitudes west.

    >>> [names_negative_hemisphere(names, names[0], "lon") for names in (["W", "N"], ["w_lon", "w_lat"])]
    [True, False]
    """
    negative, opposite = _HEMISPHERES[axis]
    words = _words(re.sub(r"[(\[]", " ", name))
    if not words or not (said := negative.intersection({words[0], words[-1]})):
        return False
    others = [set(_words(other)) for other in names if other != name]
    if len(words) == 1:  # Beside `east`, `west` is the side of a bounding box.
        return not any(each and each <= opposite for each in others)
    # A word that the other axis has too says something else, as in `s_lat` and `s_lon` for a start.
    partner = {"lat": "lon", "lon": "lat"}[axis]
    return not any(said <= each and partner in map(_AXIS_OF_WORD.get, each) for each in others)


def order_in_name(name: str) -> str | None:
    """The axis order that the name of a column of pairs gives away.

    >>> order_in_name("Lat, Lng"), order_in_name("lonlat"), order_in_name("location")
    ('latlon', 'lonlat', None)
    """
    spaced = re.sub(r"\b(lat|long|lon|lng)(lat|long|lon|lng)\b", r"\1 \2", " ".join(_words(name)))
    axes = "".join(_AXIS_OF_WORD.get(word, "") for word in spaced.split())
    return axes if axes in ("latlon", "lonlat") else None


def is_wkt_name(name: str) -> bool:
    """Whether `name` is usual for a column of geometry."""
    return " ".join(_words(name)) in _WKT_NAMES


def is_location_name(name: str) -> bool:
    """Whether `name` is usual for one column that holds a whole location."""
    return is_wkt_name(name) or " ".join(_words(name)) in _PAIR_WORDS or order_in_name(name) is not None


def matching_columns(names: Sequence[str], wanted: str) -> list[str]:
    """The columns called `wanted`: exactly, or else apart from letter case and surrounding space."""
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if _folded(name) == _folded(wanted)]


def find_column(names: Sequence[str], wanted: object) -> str:
    """The one column that the user means by `wanted`."""
    matches = matching_columns(names, str(wanted))
    if not matches:
        raise InputError(f"There is no column {wanted!r}. The columns are: {list_names(names)}.")
    if len(matches) > 1:
        raise InputError(f"Several columns match {wanted!r}: {list_names(matches)}.")
    return matches[0]


def list_names(names: Sequence[str]) -> str:
    """Quote the first few names, for a message."""
    listed = ", ".join(repr(name[:60]) for name in names[:_COLUMNS_NAMED]) or "none"
    return listed + (f" and {len(names) - _COLUMNS_NAMED:,} more" if len(names) > _COLUMNS_NAMED else "")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


@lru_cache(maxsize=1024)
def _words(name: str) -> tuple[str, ...]:
    """Split a name into lower-case words, without its accents, units and datum."""
    spaced = _folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]))
    if not spaced.isascii():
        spaced = unicodedata.normalize(
            "NFC", unicodedata.normalize("NFD", spaced).translate(_WITHOUT_ACCENTS)
        )
    spaced = _PHRASE.sub(lambda phrase: str(phrase.lastgroup), spaced)
    without_units = re.sub(r"(?<=\w)\s*[(\[](?:(?!lat|lon|lng)[^)\]])*[)\]]", " ", spaced)
    words = re.findall(r"[^\W_]+", _GLUED.sub(r" \1 ", without_units))
    return tuple(word for word in words if word not in _QUALIFIERS)
