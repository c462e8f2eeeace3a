"""Pack Natural Earth's layers into the file that geocluster ships.

    python scripts/pack_basemap.py FOLDER

FOLDER, or the folders in it, holds these shapefiles: land, lakes and admin_0_boundary_lines_land at 1:10m and
1:50m; admin_0_countries_lakes, admin_1_states_provinces_lakes, rivers_lake_centerlines and
populated_places_simple at 1:10m.
"""

import argparse
from pathlib import Path

import geopandas
import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geocluster.shapes.natural_earth import ARCHIVE, STEPS_PER_DEGREE
from geocluster.sphere.parts import single_parts
from geocluster.sphere.seams import GLOBE
from geocluster.sphere.vectors import to_vectors

THEMES = {"land": "land", "lakes": "lakes", "borders": "admin_0_boundary_lines_land"}
# Each detail has a source scale, a simplification in degrees, and a smallest lake in square degrees.
DETAILS = {"fine": ("10m", 0.0, 0.0), "medium": ("50m", 0.01, 0.05), "coarse": ("50m", 0.07, 0.7)}
LINE_TOLERANCE_DEG = 0.002
WIDEST_STRAIT_RAD = 250 / 6371  # This joins Corsica to France and Tasmania to Australia.
RENAMED_TOWNS = {
    "Kiev": "Kyiv",
    "Nur-Sultan": "Astana",
    "EdDamer": "Ed Damer",
    "AmundseniScott South Pole Station": "Amundsen–Scott Station",
}
COUNTRY_NAMES = ["NAME_EN", "ADMIN", "NAME", "NAME_LONG", "FORMAL_EN", "ABBREV", "ISO_A2_EH", "ISO_A3_EH"]


def read(folder: Path, name: str) -> geopandas.GeoDataFrame:
    layer = geopandas.read_file(next(folder.glob(f"**/ne_{name}.shp"))).dropna(subset="geometry")
    return layer.set_geometry(layer.make_valid(method="structure"))


def on_grid(geometries: np.ndarray, dimension: int, tolerance_deg: float) -> tuple[np.ndarray, np.ndarray]:
    """The single parts, simplified, valid and on the archive's grid, and whose each is."""
    parts, owner = single_parts(geometries, dimension)
    parts = shapely.set_precision(shapely.simplify(parts, tolerance_deg), 1 / STEPS_PER_DEGREE)
    parts, inner = single_parts(
        np.where(shapely.covers(GLOBE, parts), parts, shapely.intersection(parts, GLOBE)), dimension
    )
    return parts, owner[inner]


def packed(name: str, parts: np.ndarray) -> dict[str, np.ndarray]:
    _, coordinates, offsets = shapely.to_ragged_array(parts)
    # Differences between neighbouring vertices are small, so they compress well.
    steps = np.diff(np.rint(coordinates * STEPS_PER_DEGREE), axis=0, prepend=0)
    arrays = {f"{name}_offsets{level}": at for level, at in enumerate(offsets)}
    return {f"{name}_steps": np.ascontiguousarray(steps.T, dtype=np.int32), **arrays}


def pack_theme(folder: Path, theme: str, detail: str) -> dict[str, np.ndarray]:
    scale, tolerance_deg, least_lake_deg2 = DETAILS[detail]
    parts = shapely.get_parts(read(folder, f"{scale}_{THEMES[theme]}").geometry.to_numpy())
    if theme == "land":
        # The source cuts some land masses into pieces, and marks (0, 0) with an island that isn't there.
        parts = shapely.get_parts(shapely.union_all(parts[~shapely.intersects_xy(parts, 0, 0)]))
    if theme == "lakes":
        parts = parts[shapely.area(parts) > least_lake_deg2]
    return packed(f"{theme}_{detail}", on_grid(parts, 1 if theme == "borders" else 2, tolerance_deg)[0])


def pack_countries(folder: Path) -> dict[str, np.ndarray]:
    """The countries' polygons, in groups that only straits divide, such as France with Corsica."""
    layer = read(folder, "10m_admin_0_countries_lakes").sort_values("POP_EST", ascending=False)
    parts, country = on_grid(layer.geometry.to_numpy(), 2, 0)
    group = np.zeros(len(parts), dtype=np.int16)
    for members in (np.flatnonzero(country == each) for each in np.unique(country)):
        vertices, part = shapely.get_coordinates(
            shapely.segmentize(shapely.simplify(parts[members], 0.1), 0.5), return_index=True
        )
        pairs = KDTree(to_vectors(*vertices.T)).query_pairs(WIDEST_STRAIT_RAD, output_type="ndarray")
        links = np.zeros((len(members),) * 2, dtype=bool)
        links[tuple(part[pairs].T)] = True
        group[members] = group.max() + 1 + connected_components(links, directed=False)[1]
    names = layer[COUNTRY_NAMES].fillna("").replace("-99", "").to_numpy(str)
    columns = {"countries_country": country.astype(np.int16), "countries_group": group - 1}
    return {**packed("countries_fine", parts), **columns, "countries_names": names}


def pack_states(folder: Path) -> dict[str, np.ndarray]:
    """The borders between each country's states, for maps on which the states aren't a fine mesh."""
    lines, widest_deg = [], []
    for _, states in read(folder, "10m_admin_1_states_provinces_lakes").groupby("adm0_a3"):
        polygons = states.geometry.to_numpy()
        first, second = shapely.STRtree(polygons).query(polygons, predicate="intersects")
        first, second, edges = first[first < second], second[first < second], shapely.boundary(polygons)
        shared = single_parts(shapely.intersection(edges[first], edges[second]), 1)[0]
        if len(shared):
            lines.append(shapely.line_merge(shapely.multilinestrings(shared)))
            widest_deg.append(min(90, 24 * np.median(np.sqrt(states.to_crs(6933).area)) / 111_320))
    parts, owner = on_grid(np.array(lines), 1, LINE_TOLERANCE_DEG)
    return {**packed("states_fine", parts), "states_widest_deg": np.float32(widest_deg)[owner]}


def pack_rivers(folder: Path) -> dict[str, np.ndarray]:
    """The rivers, for maps about a zoom level closer than Natural Earth suggests."""
    layer = read(folder, "10m_rivers_lake_centerlines")
    parts, owner = on_grid(layer.geometry.to_numpy(), 1, LINE_TOLERANCE_DEG)
    widest_deg = np.minimum(90, 800 / 2 ** layer["min_zoom"].to_numpy(np.float32))
    return {**packed("rivers_fine", parts), "rivers_widest_deg": widest_deg[owner]}


def pack_towns(folder: Path) -> dict[str, np.ndarray]:
    """The towns, best known first: by population, raised for capitals and by Natural Earth's own rank."""
    layer = read(folder, "10m_populated_places_simple")
    fame = np.log10(layer["pop_max"].clip(100)) + 0.2 * layer["adm0cap"] - 0.2 * layer["min_zoom"]
    layer = layer.iloc[np.argsort(-fame.to_numpy(), kind="stable")]
    names = layer["name"].str.split().str.join(" ").replace(RENAMED_TOWNS).to_numpy(str)
    return {"towns_lonlat": layer.get_coordinates().to_numpy(np.float32), "towns_names": names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=ARCHIVE)
    arguments = parser.parse_args()
    groups = [pack_theme(arguments.folder, theme, detail) for theme in THEMES for detail in DETAILS]
    groups += [pack(arguments.folder) for pack in (pack_countries, pack_states, pack_rivers, pack_towns)]
    np.savez_compressed(
        arguments.output, **{name: array for group in groups for name, array in group.items()}
    )
    print(f"{arguments.output}: {arguments.output.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
