"""Made-up streets and places, in metres east and north of an origin."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from support.command_line import WGS84

ORIGINS = [(24.9, 60.2), (179.996, -17), (-135, 89.996)]  # The last two towns lie across 180° and a pole.


def at(points_m, origin=ORIGINS[0]):
    """(lon, lat) of places that are given in metres east and north of `origin`."""
    east, north = np.array(points_m, dtype=float).T
    lon, lat = np.full((len(east), 2), origin, dtype=float).T
    return np.column_stack(
        WGS84.fwd(lon, lat, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]
    )


def table_of(lonlat):
    return pd.DataFrame(np.array(lonlat, dtype=float), columns=["lon", "lat"])


def grid_town(rng, origin=ORIGINS[0], side=9):
    """A bent grid of streets 100 m long, with speeds. Some inner avenues are one-way."""
    corners = at(100 * np.indices((side, side)).T.reshape(-1, 2) + rng.uniform(-20, 20, (side**2, 2)), origin)
    numbers = np.arange(side**2).reshape(side, side)
    ends = np.vstack(
        [np.column_stack([each[:, :-1].ravel(), each[:, 1:].ravel()]) for each in (numbers, numbers.T)]
    )
    oneway = np.append(np.repeat(np.arange(side) % 3 == 1, side - 1), np.zeros(side * (side - 1), bool))
    columns = {"oneway": oneway, "kmh": rng.choice([10, 30], len(ends))}
    return gpd.GeoDataFrame(columns, geometry=shapely.linestrings(corners[ends]), crs=4326)
