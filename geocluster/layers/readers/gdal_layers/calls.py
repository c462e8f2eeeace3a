"""The calls to pyogrio that read a layer. Run as a script, this file makes them for another process.

It imports nothing of geocluster, so that such a process starts quickly.
"""

import faulthandler
import os
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import pyarrow as pa


def list_layers(path: Path) -> dict[str, bool]:
    """Each layer's name, and whether it has geometry."""
    import pyogrio

    return {name: geometry_type is not None for name, geometry_type in pyogrio.list_layers(path)}


def count_rows(path: Path, **options: Any) -> int:
    """The number of features in one layer."""
    import pyogrio

    return int(pyogrio.read_info(path, force_feature_count=True, **options)["features"])


def read_table(path: Path, *, ids: bool, **options: Any) -> tuple[dict[str, Any], pa.Table]:
    """pyogrio's facts about one layer, and its rows. With `ids`, the feature ids are the first column."""
    import pyogrio

    stream = {"datetime_as_string": True, "use_pyarrow": True, **options}
    with pyogrio.open_arrow(path, return_fids=ids, **stream) as (meta, reader):
        coded = {at: field for at, field in enumerate(reader.schema) if pa.types.is_dictionary(field.type)}
        if not coded:
            return meta, reader.read_all()

    # The Arrow stream puts a coded domain's labels in place of its codes, and fails if it has no labels.
    names = [field.name for field in coded.values()]
    others = [name for name in meta["fields"] if name not in names]
    with pyogrio.open_arrow(path, return_fids=True, columns=others, **stream) as (_, reader):
        table = reader.read_all()
    _, fids, _, codes = pyogrio.raw.read(
        path, columns=names, read_geometry=False, return_fids=True, **options
    )
    by_fid = fids.argsort()  # SQLite may answer from an index, in another order.
    rows = by_fid[fids.searchsorted(table.column(0).to_numpy(), sorter=by_fid)]
    table = table if ids else table.remove_column(0)
    for (at, field), values in zip(coded.items(), codes, strict=True):
        plain = pa.array(values[rows], mask=values[rows] != values[rows]).cast(field.type.index_type)
        table = table.add_column(at, field.name, plain.dictionary_encode())
    return meta, table


def read_straightened(path: Path, **options: Any) -> Any:
    """One layer's geometry as WKB, with straight segments in place of curves."""
    import pyogrio

    return pyogrio.raw.read(path, columns=[], **options)[2]


def _serve(seconds_per_call: float) -> None:
    """Answer each pickled call with its result, its error and its warnings."""
    # pyogrio imports these only to see if they exist, which would take most of the time.
    hidden = ("geopandas", "pandas", "pyproj", "shapely")
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    import pyogrio  # noqa: F401

    for name in hidden:  # pyarrow would take the None for pandas itself.
        del sys.modules[name]
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Some drivers print, which would corrupt the answers.
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        name, path, options = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(seconds_per_call, exit=True)
        result = problem = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = globals()[name](path, **options)
            except Exception as error:
                problem = str(error) or type(error).__name__
        pickle.dump((result, problem, [str(each.message) for each in caught[:100]]), answers, protocol=5)
        answers.flush()
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
