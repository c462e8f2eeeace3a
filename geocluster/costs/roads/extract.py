"""Read the features of an OpenStreetMap extract, through a GDAL that is confined to that one file."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import shapely

from geocluster.coordinates.inputs import is_path
from geocluster.errors import InputError
from geocluster.layers.readers.gdal_layers import calls, gdal
from geocluster.layers.readers.gdal_layers.process import confined
from geocluster.sphere.parts import Geometries

Select = Callable[..., tuple[Geometries, pd.DataFrame]]

_LAYERS = ("points", "lines", "multipolygons", "multilinestrings", "other_relations")


def is_extract(source: Any) -> bool:
    """Whether `source` is the path of an .osm or .osm.pbf file."""
    return is_path(source) and Path(source).suffix.lower() in (".osm", ".pbf")


def require_extract(source: Any) -> Path:
    """The extract's path, which must be that of a file."""
    if not (path := Path(source).expanduser()).is_file():
        raise InputError(f"{source} doesn't exist as a local file.")
    return path


@contextmanager
def open_extract(source: Any, keys: Sequence[str], area_keys: Sequence[str] = ()) -> Iterator[Select]:
    """Yield `select(layer, where)`, which gives the shapes and the tags `keys` of the features that match.

    `layer` is "lines" or "multipolygons". A closed way is a polygon if it has one of `area_keys`, or
    area=yes. Tags come in lower case, and one that is missing is "".
    """
    path = require_extract(source)
    # GDAL's quick index needs the nodes in rising order, which editors don't keep when they save XML.
    settings = {"OSM_USE_CUSTOM_INDEXING": "NO" if path.suffix.lower() == ".osm" else "YES"}
    with tempfile.TemporaryDirectory() as folder:
        schema = Path(folder) / "osmconf.ini"
        schema.write_text(_schema(keys, area_keys))
        settings["OSM_CONFIG_FILE"] = str(schema)
        with gdal.session(path) as readable, confined(("OSM",), settings, path.stat().st_size) as run:

            def call(function: Callable[..., Any], **options: Any) -> Any:
                try:
                    return run(function, readable, **options)
                except ValueError as error:
                    cause = " ".join(str(error).split())[:200].rstrip(".")
                    raise InputError(
                        f"{path.name} is damaged, cut short or not an OpenStreetMap extract: {cause}."
                    ) from error

            def select(layer: str, where: str, **options: Any) -> tuple[Geometries, pd.DataFrame]:
                _, table = call(calls.read_table, ids=False, layer=layer, where=where, **options)
                tags = table.select(keys).to_pandas().fillna("").astype(str)
                shapes = shapely.from_wkb(table.columns[-1].to_numpy(), on_invalid="ignore")
                return shapes, tags.apply(lambda values: values.str.strip().str.lower())

            call(calls.check_extract)
            yield select


def _schema(keys: Sequence[str], area_keys: Sequence[str]) -> str:
    """The configuration that makes GDAL's OSM driver give each of `keys` a column."""
    general = f"closed_ways_are_polygons={','.join(area_keys)}\nattribute_name_laundering=no\n"
    return general + "".join(f"[{name}]\nattributes={','.join(keys)}\nother_tags=no\n" for name in _LAYERS)
