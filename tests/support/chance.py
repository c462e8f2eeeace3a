"""Made-up layers for the tests against chance, and pyproj's distances among their rows."""

import numpy as np
import pandas as pd
from pyproj import Geod

WGS84 = Geod(ellps="WGS84")
ORIGINS = {"180°": (180.0, -17.0), "pole": (0.0, 90.0)}


def disc(rng, n, radius_m, origin=(180.0, -17.0)):
    """Rows scattered evenly over a disc."""
    lengths_m = radius_m * np.sqrt(rng.random(n))
    lon, lat, _ = WGS84.fwd(np.full(n, origin[0]), np.full(n, origin[1]), rng.uniform(0, 360, n), lengths_m)
    return pd.DataFrame({"lon": lon, "lat": lat})


def metres_from(rows, lon, lat):
    return WGS84.inv(*np.broadcast_arrays(lon, lat, rows.lon.to_numpy(), rows.lat.to_numpy()))[2]


def metres_among(rows):
    return metres_from(rows, rows.lon.to_numpy()[:, None], rows.lat.to_numpy()[:, None])


def city(rng, n_even=4800, n_bunched=200, radius_m=300):
    """Events over a city 20 km across, the last of which are bunched together."""
    return pd.concat(
        [disc(rng, n_even, 10_000), disc(rng, n_bunched, radius_m, (179.999, -17.02))], ignore_index=True
    )
