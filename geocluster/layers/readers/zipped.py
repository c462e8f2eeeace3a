"""Find the layer among the files of a zip, unpack it and read it."""

import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum, auto
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from geocluster.coordinates.tables.columns import coordinate_pairs, is_wkt_name, matching_columns
from geocluster.errors import InputError, option
from geocluster.layers.contents import Contents, ReadRequest, choose_layer
from geocluster.layers.readers import archives
from geocluster.layers.readers.gdal_layers import other_formats, shapefile
from geocluster.notices import notice

_Files = dict[PurePosixPath, zipfile.ZipInfo]
_SIDECARS = {".shp": shapefile.SIDECARS, ".dbf": (".cpg",), **other_formats.SIDECARS}
_BYTES_SEARCHED = 1 << 16
_LINES_SEARCHED = 10


class _Rank(IntEnum):
    """How likely a file is to be what the zip was made for, likeliest first."""

    LAYER = auto()
    EXCHANGE_FORMAT = auto()  # Such a file is often a copy of the layer beside it, for other programs.
    LOCATED_TABLE = auto()
    LOCATED_TEXT = auto()
    TABLE = auto()
    NOTES = auto()
    METADATA = auto()


class Extensions(NamedTuple):
    """What can be read, and which of that is a text table or a workbook."""

    readable: Collection[str]
    text: Collection[str]
    workbooks: Collection[str]


def read(
    path: Path,
    request: ReadRequest,
    extensions: Extensions,
    read_unpacked: Callable[[Path, ReadRequest], Contents],
) -> Contents:
    """Unpack one layer of a zip, from whichever folder, and read it."""
    with archives.opened(path) as archive, tempfile.TemporaryDirectory() as folder:
        files = archives.files(archive, request.encoding)
        sources = _sources(files, extensions.readable, path.stem)
        if not sources:
            raise InputError(f"{path.name} holds no shapefile or other layer.")
        stems = Counter(each.stem for each in sources)
        layers = {each.stem if stems[each.stem] == 1 else str(each): each for each in sources}
        ranks = {
            name: _rank(archive, each, sources[each], extensions, request) for name, each in layers.items()
        }
        best = min(ranks.values())
        likely = [name for name, rank in ranks.items() if rank == best]
        named = request.layer is None or matching_columns(list(layers), str(request.layer))
        if len(likely) == 1 and not named:
            source = layers[likely[0]]  # The name may be that of a layer inside this file.
        else:
            source = layers[choose_layer(list(layers), likely, request.layer)]
        target = Path(folder) / _portable(source.name)
        if is_folder := source.suffix.lower() == ".gdb":
            target.mkdir()
        for name, member in sources[source].items():
            part = target / _portable(name.name) if is_folder else target.with_suffix(name.suffix)
            archives.extract(archive, member, part)
        if request.layer is None:
            if best in (_Rank.LOCATED_TABLE, _Rank.LOCATED_TEXT) and len(layers) > 1:
                notice(
                    f"{source.name} is read from {path.name}. To read another file, set {option('layer')}."
                )
        elif named:
            # The name matched a file. It is tried first as a layer inside that file, which often shares it.
            with suppress(InputError):
                return read_unpacked(target, request)
            request = replace(request, layer=None)
        return read_unpacked(target, request)


def _sources(files: _Files, readable: Collection[str], zip_name: str) -> dict[PurePosixPath, _Files]:
    """Each file or geodatabase that can be read, with the files that it is made of."""
    geodatabases = {name.parent for name in files if name.suffix.lower() == ".gdbtable"}
    sources: dict[PurePosixPath, _Files] = {}
    by_stem: dict[str, _Files] = {}
    for name, member in files.items():
        if name.parent in geodatabases:
            source = name.parent if name.parent.suffix.lower() == ".gdb" else name.parent / f"{zip_name}.gdb"
            sources.setdefault(source, {})[name] = member
        else:
            by_stem.setdefault(str(name.with_suffix("")).casefold(), {})[name] = member
    for group in by_stem.values():
        sidecars = {ending for name in group for ending in _SIDECARS.get(name.suffix.lower(), ())}
        for name in group:
            if (suffix := name.suffix.lower()) in readable and suffix not in sidecars:
                endings = (suffix, *_SIDECARS.get(suffix, ()))
                sources[name] = {each: group[each] for each in group if each.suffix.lower() in endings}
    return sources


def _rank(
    archive: zipfile.ZipFile,
    source: PurePosixPath,
    parts: _Files,
    extensions: Extensions,
    request: ReadRequest,
) -> _Rank:
    suffix = source.suffix.lower()
    if suffix in (".xml", ".db"):
        return _Rank.METADATA
    if suffix == ".json":
        return _Rank.NOTES
    if suffix in (*extensions.workbooks, ".dbf"):
        return _Rank.TABLE
    if suffix not in extensions.text or (suffix == ".tab" and len(parts) > 1):
        return _Rank.EXCHANGE_FORMAT if suffix in other_formats.DRIVERS else _Rank.LAYER
    with archive.open(parts[source]) as file:
        # Without its NUL bytes, UTF-16 spells ASCII names as every other encoding does.
        start = file.read(_BYTES_SEARCHED).replace(b"\0", b"")
    lines = start.decode("utf-8-sig", "ignore").splitlines()
    if suffix == ".txt":  # A README may list the columns of another file, so only its first line counts.
        return _Rank.LOCATED_TEXT if _has_location_header(lines[:1], request) else _Rank.NOTES
    return _Rank.LOCATED_TABLE if _has_location_header(lines[:_LINES_SEARCHED], request) else _Rank.TABLE


def _has_location_header(lines: list[str], request: ReadRequest) -> bool:
    """Whether any of `lines` is a header with the columns asked for, or else with those of a location."""
    for line in lines:
        names = [cell.strip('" ') for cell in re.split(r"[,;|\t]", line)]
        if request.columns:
            if all(matching_columns(names, wanted) for wanted in request.columns):
                return True
        elif coordinate_pairs(names) or (len(names) > 1 and any(map(is_wkt_name, names))):
            return True
    return False


def _portable(name: str) -> str:
    """`name` without the characters that Windows forbids, or takes for a drive."""
    return re.sub(r'[\0-\x1f<>:"|?*]', "_", name)
