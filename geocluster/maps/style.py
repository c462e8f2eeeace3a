"""The colours and sizes that all figures share."""

import numpy as np

SEA = "#e3edf3"
LAND = "#faf8f2"
COAST = "#a3b3be"
BORDER = "#b5ada0"
STATE = "#d5cfc4"
RIVER = "#b4cfe2"
ROAD = "#9aa0a6"
TOWN = "#3c434a"
GRID = "#8595a1"
INK = "#1c1f23"
MUTED = "#5b636b"
NOISE = "#a6a6a6"

SMALL_PT = 7.5
TEXT_PT = 8.5
TITLE_PT = 12.0
TOWN_PT = 7.0
TOWN_DOT_PT = 3.0
HATCH_PT = 0.35

MOST_LISTED_CLUSTERS = 24

# Beyond this many symbols, a vector file holds them as one image, to stay small and quick to open.
MOST_VECTOR_SYMBOLS = 5_000
MOST_VECTOR_VERTICES = 100_000

# The layers are listed from the bottom up. Matplotlib draws the frame at 2.5.
Z_BASEMAP, Z_GRID, Z_AREAS, Z_LINES, Z_POINTS, Z_CENTERS, Z_LABELS = 0.5, 0.8, 1.0, 1.5, 3.0, 4.0, 5.0


def marker_diameter_pt(n_points: int) -> float:
    """The more points there are, the smaller each is drawn."""
    return float(np.clip(14 * n_points**-0.2, 0.8, 7.0))


def center_size_pt(n_centers: int) -> float:
    """The size of a centre's cross."""
    return float(np.clip(15 * max(n_centers, 1) ** -0.22, 3.0, 9.0))


def rejected_size_pt(n_sites: int) -> float:
    """The size of the symbol for a site that wasn't chosen."""
    return float(np.clip(9 * n_sites**-0.22, 1.5, 5.0))
