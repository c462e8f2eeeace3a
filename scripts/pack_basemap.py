"""Pack Natural Earth's land, lakes and borders into the file that geocluster ships.

    python scripts/pack_basemap.py FOLDER

FOLDER holds the unzipped 1:10m and 1:50m shapefiles of land, lakes and admin_0_boundary_lines_land.
"""

import argparse
from pathlib import Path

import geopandas
import numpy as np
import shapely

from geocluster.shapes.natural_earth import ARCHIVE, STEPS_PER_DEGREE
from geocluster.sphere.seams import GLOBE

THEMES = {"land": "land", "lakes": "lakes", "borders": "admin_0_boundary_lines_land"}
# Source scale, simplification in degrees, and the smallest lake kept in square degrees.
DETAILS = {"fine": ("10m", 0.0, 0.0), "medium": ("50m", 0.01, 0.05), "coarse": ("50m", 0.07, 0.7)}


def read_theme(folder: Path, theme: str, detail: str) -> np.ndarray:
    """The theme's single parts, valid and on the archive's grid."""
    scale, tolerance_deg, least_lake_deg2 = DETAILS[detail]
    layer = geopandas.read_file(folder / f"ne_{scale}_{THEMES[theme]}.shp")
    parts = shapely.get_parts(shapely.make_valid(layer.geometry.dropna().to_numpy(), method="structure"))
    if theme == "land":
        # The source cuts some land masses into pieces, and marks (0, 0) with an island that isn't there.
        parts = shapely.get_parts(shapely.union_all(parts[~shapely.intersects_xy(parts, 0, 0)]))
    if theme == "lakes":
        parts = parts[shapely.area(parts) > least_lake_deg2]
    parts = shapely.set_precision(shapely.simplify(parts, tolerance_deg), 1 / STEPS_PER_DEGREE)
    parts = shapely.get_parts(
        np.where(shapely.covers(GLOBE, parts), parts, shapely.intersection(parts, GLOBE))
    )
    return parts[
        ~shapely.is_empty(parts) & (shapely.get_dimensions(parts) == (1 if theme == "borders" else 2))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=ARCHIVE)
    arguments = parser.parse_args()
    arrays = {}
    for theme in THEMES:
        for detail in DETAILS:
            _, coordinates, offsets = shapely.to_ragged_array(read_theme(arguments.folder, theme, detail))
            # Differences between neighbouring vertices are small, so they compress well.
            steps = np.diff(np.rint(coordinates * STEPS_PER_DEGREE), axis=0, prepend=0)
            arrays[f"{theme}_{detail}_steps"] = np.ascontiguousarray(steps.T, dtype=np.int32)
            arrays.update({f"{theme}_{detail}_offsets{level}": at for level, at in enumerate(offsets)})
    np.savez_compressed(arguments.output, **arrays)
    print(f"{arguments.output}: {arguments.output.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
