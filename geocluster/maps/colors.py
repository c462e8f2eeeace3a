"""Colours for clusters, chosen so that neighbours differ, for colour-blind readers too."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, is_color_like, to_hex, to_rgba_array
from scipy import sparse
from scipy.spatial import ConvexHull, Delaunay

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.maps.scene import Scene
from geocluster.maps.style import INK, NOISE
from geocluster.sphere.vectors import cap_center, normalized, stereographic, to_vectors

# Five colours are Okabe and Ito's and two are Tol's. The other five stay apart from them in simulation.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#882255", "#56b4e9", "#d55e00", "#332288"),
    *("#8877ee", "#665500", "#99dd99", "#aa4455", "#ddcc44"),
)

# These simulate normal vision, protanopia, deuteranopia and tritanopia (Machado and others, 2009).
_VISIONS = [
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
    [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
    [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
]
# These take linear RGB to cone responses, and their cube roots to Oklab (Ottosson 2020).
_TO_CONES = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
_TO_OKLAB = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]

_SAMPLED_POINTS = 6_000
_LONGEST_PALETTE = 20  # A colormap with more colours is a ramp.


def cluster_colors(scene: Scene, colors: Any = None) -> list[str]:
    """Each cluster's colour as "#rrggbb", and last the grey of noise, so that the label -1 finds it.

    `colors` is the map option: a list, a dict from clusters' names or numbers, or a colormap or its name.
    Every map of a scene uses these colours.
    """
    n_clusters = len(scene.centers)
    if colors is None:
        return _distinct_colors(scene)
    if not hasattr(colors, "items"):
        return [*_listed(colors, n_clusters, "clusters"), NOISE]
    chosen = _distinct_colors(scene)
    named: dict[str, list[int]] = {}
    for cluster in range(n_clusters):
        named.setdefault(scene.name(cluster), []).append(cluster)
    numbers = (
        {str(cluster): [cluster] for cluster in range(-1, n_clusters)} | {scene.noise_name: [-1]} | named
    )
    for name, color in colors.items():
        if str(name) not in numbers:
            raise InputError(f"{option('colors')} names {name!r}, which is no cluster's name or number.")
        for cluster in numbers[str(name)]:
            chosen[cluster] = _hex(color)
    return chosen


def class_colors(colors: Any, names: list[str], usual: list[str]) -> list[str]:
    """The colours of a key's classes: the `usual` ones, but for what the option `colors` says."""
    if colors is None:
        return usual
    if not hasattr(colors, "items"):
        return _listed(colors, len(names), "classes", lightest=0.1)
    given = {str(name): _hex(color) for name, color in colors.items()}
    for name in given.keys() - {*names}:
        raise InputError(f"{option('colors')} names {name!r}, but the key has {', '.join(map(repr, names))}.")
    return [given.get(name, color) for name, color in zip(names, usual, strict=True)]


def _listed(colors: Any, n_wanted: int, nouns: str, lightest: float = 0) -> list[str]:
    """So many colours from a list, from names with commas, or from a colormap or its name."""
    if isinstance(colors, str):
        colors = colormaps[colors] if colors in colormaps else [name.strip() for name in colors.split(",")]
    if isinstance(colors, Colormap):
        is_palette = colors.N <= _LONGEST_PALETTE
        colors = colors(np.arange(n_wanted) % colors.N if is_palette else np.linspace(lightest, 1, n_wanted))
    listed = [_hex(color) for color in (colors if np.iterable(colors) else [colors])]
    if len(listed) < n_wanted:
        raise InputError(f"There are {n_wanted} {nouns}, but {option('colors')} has {len(listed)}.")
    return listed[:n_wanted]


def ink_on(color: str) -> str:
    """Black or white, whichever is easier to read on this colour.

    >>> ink_on("#0072b2"), ink_on("#ddcc44")
    ('#ffffff', '#1c1f23')
    """
    luminance = to_rgba_array(color)[0, :3] ** 2.2 @ [0.2126, 0.7152, 0.0722]
    return INK if luminance > 0.3 else "#ffffff"


def _hex(color: Any) -> str:
    if not is_color_like(color):
        raise InputError(f"In {option('colors')}: {color!r} is neither a colour nor a colormap.")
    return to_hex(color)


def _distinct_colors(scene: Scene) -> list[str]:
    n_clusters = len(scene.centers)
    if n_clusters < 3:
        return [*PALETTE[:n_clusters], NOISE]
    links = _neighbours(scene)
    choice = _permute(links.toarray()) if n_clusters <= len(PALETTE) else _reuse(links)
    return [*(PALETTE[index] for index in choice), NOISE]


@cache
def _likeness() -> Floats:
    """How easily two colours are confused, by the reader to whom they look most alike."""
    rgb = to_rgba_array(PALETTE)[:, :3]
    linear = np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = np.einsum("vij,cj->vci", np.array(_VISIONS), linear).clip(0, 1)
    oklab = np.cbrt(seen @ np.transpose(_TO_CONES)) @ np.transpose(_TO_OKLAB)
    gap = np.linalg.norm(oklab[:, :, None] - oklab[:, None], axis=3).min(axis=0)
    return (gap + 0.003) ** -3


def _neighbours(scene: Scene) -> sparse.csr_array:
    """Link the clusters whose centres, or whose points, are next to each other. Longer borders weigh more."""
    rows = scene.clustered
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLED_POINTS), replace=False)
    centers = scene.centers[scene.centered]
    of_centers = _adjacent(scene, centers, scene.centered)
    of_points = _adjacent(
        scene, np.vstack([scene.coordinates[rows], centers]), np.append(scene.labels[rows], scene.centered)
    )
    first, second = np.vstack([of_centers, of_points]).T
    links = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(len(scene.centers),) * 2)
    return (links + links.T).sqrt()


def _adjacent(scene: Scene, places: Floats, labels: Ints) -> Ints:
    if len(places) < 4:
        pairs = labels[np.transpose(np.triu_indices(len(places), 1))]
    else:
        pairs = labels[_triangles(scene, places)[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)]
    return pairs[pairs[:, 0] != pairs[:, 1]]


def _triangles(scene: Scene, places: Floats) -> Ints:
    """Delaunay triangles. A little jitter lets repeated and collinear places have them too."""
    jitter = np.random.default_rng(0).normal(0, 1e-7, (len(places), 3))
    if not scene.planar:
        vectors = to_vectors(*places.T)
        if cap_center(vectors, 89.0) is None:
            return ConvexHull(normalized(vectors + jitter), qhull_options="QJ").simplices
        places = stereographic(vectors)
    return Delaunay(
        (places - places.mean(axis=0)) / (np.ptp(places, axis=0).max() or 1) + jitter[:, :2]
    ).simplices


def _permute(links: Floats) -> Ints:
    """Give each cluster a colour of its own, swapping while that makes neighbours less alike."""
    choice = np.arange(len(links))
    while True:
        trials = np.tile(choice, (len(choice) ** 2, 1))
        trial, (first, second) = np.arange(len(trials)), np.divmod(np.arange(len(trials)), len(choice))
        trials[trial, first], trials[trial, second] = choice[second], choice[first]
        cost = (_likeness()[trials[:, :, None], trials[:, None]] * links).sum(axis=(1, 2))
        if cost.min() > cost[0] * 0.999 - 1e-9:
            return choice
        choice = trials[cost.argmin()]


def _reuse(links: sparse.csr_array) -> Ints:
    """Greedy colouring (Welsh and Powell): each cluster takes the colour least like its neighbours'."""
    choice = np.full(links.shape[0], -1)
    uses = np.zeros(len(PALETTE))
    for cluster in np.tile(np.argsort(-np.diff(links.indptr), kind="stable"), 2):
        span = slice(links.indptr[cluster], links.indptr[cluster + 1])
        taken, weight = choice[links.indices[span]], links.data[span]
        if choice[cluster] >= 0:
            uses[choice[cluster]] -= 1
        # The second term spreads the palette evenly over the map.
        cost = weight[taken >= 0] @ _likeness()[taken[taken >= 0]] + 2_000 * (uses - uses.min()).clip(max=2)
        choice[cluster] = cost.argmin()
        uses[choice[cluster]] += 1
    return choice
