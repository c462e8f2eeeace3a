import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

from geocluster.coordinates import bracketed
from geocluster.layers import open_layer

SPELLINGS = {
    1: "POINT (0.30000000000000004 -4.81e1)",
    2: "LINESTRING(1 2,3 4.5)",
    3: "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 7 1, 7 2, 5 1))",
    4: "MULTIPOINT (1 2, 3 4)",
    5: "MULTILINESTRING ((1 2, 3 4),\n\t(5 6, 7 8, 9 1))",
    6: "MULTIPOLYGON (((0 0, 9 0, 9 9, 0 0), (5 1, 7 1, 7 2, 5 1)), ((-1 -1, -2 -1, -2 -2, -1 -1)))",
}


def damaged(text, characters, start=0):
    rng = np.random.default_rng(0)
    for _ in range(300):
        changed = text
        for _ in range(rng.integers(1, 3)):
            at, added = rng.integers(start, len(changed) + 1), rng.choice(["", "", *characters])
            changed = changed[:at] + added + changed[at + rng.integers(3) :]
        yield changed


@pytest.mark.parametrize("code", SPELLINGS)
def test_wkt_is_read_as_geos_reads_it_or_not_at_all(code):
    text = SPELLINGS[code]
    for each in (text, *damaged(text, "(), -+.e7Z", text.index("("))):
        found = bracketed.from_wkt(code, pa.array([text, text, each, text], pa.large_string())[1:])
        if found is not None or each == text:
            with np.errstate(over="ignore"):
                expected = shapely.from_wkt([text, each, text])
            assert found.to_pylist() == shapely.to_wkb(expected, flavor="iso").tolist()


@pytest.mark.parametrize("code", SPELLINGS)
@pytest.mark.parametrize("has_z", [False, True])
def test_json_is_read_as_geos_reads_it_or_not_at_all(code, has_z):
    shape = shapely.from_wkt(SPELLINGS[code])
    shape = shapely.force_3d(shape, 7) if has_z else shape
    text = json.dumps(shape.__geo_interface__["coordinates"])
    for each in (text, *damaged(text, "[],-7")):
        try:
            geometry = {"type": shape.geom_type, "coordinates": json.loads(each, parse_int=float)}
        except ValueError:
            continue
        found = bracketed.from_json(code, [each.encode(), text.encode()])
        if found is not None or each == text:
            expected = [shapely.from_geojson(json.dumps(geometry)), shape]
            assert found.to_pylist() == shapely.to_wkb(expected, flavor="iso").tolist()


@pytest.mark.parametrize("odd", [None, "POLYGON EMPTY", "point z (1 2 3)"])
def test_a_column_of_mixed_types_keeps_its_order(odd):
    cells = [SPELLINGS[code] for code in (6, 1, 3, 2, 5, 1, 3)] + [odd, SPELLINGS[6]]
    assert (
        open_layer(pd.DataFrame({"wkt": cells})).features.shapes.tolist() == shapely.from_wkt(cells).tolist()
    )
