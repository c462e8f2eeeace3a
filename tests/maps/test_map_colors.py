import numpy as np
import pytest
from scipy.spatial import ConvexHull
from support.scenes import distances_m, scatter, scene_of

from geocluster.maps import Scene
from geocluster.maps.colors import PALETTE, _likeness, cluster_colors
from geocluster.maps.style import NOISE
from geocluster.sphere.vectors import to_vectors


@pytest.mark.parametrize("radius_m", [5e3, 2e7])
def test_neighbours_differ_at_200_clusters(radius_m):
    scene = scene_of(scatter((180, 60), radius_m, 600), 200)
    colors = np.array(cluster_colors(scene))
    probes = scatter((180, 60), 0.9 * radius_m, 600, seed=1)
    first, second = distances_m(probes, scene.centers).argsort(axis=1)[:, :2].T
    assert (colors[first] != colors[second]).all()
    assert set(colors) == {*PALETTE, NOISE}


def test_neighbours_differ_all_over_the_globe():
    centers = scatter((0, 0), 2e7, 200)
    colors = np.array(cluster_colors(Scene(centers, np.arange(200), centers)))
    triangles = colors[ConvexHull(to_vectors(*centers.T)).simplices]
    assert (triangles != np.roll(triangles, 1, axis=1)).all()


def test_nested_rings_differ_though_they_share_a_centre():
    rings = np.vstack([scatter((0, 90), 1e5 * ring, 40, layout="ring") for ring in range(1, 21)])
    colors = np.array(cluster_colors(Scene(rings, np.repeat(range(20), 40), [(0, 90)] * 20)))
    assert (colors[1:] != colors[:-1]).all()


@pytest.mark.parametrize("k", [1, 3, 12])
def test_few_clusters_have_a_colour_each(k):
    assert len(set(cluster_colors(scene_of(scatter((0, 0), 1e5, 50, layout="line"), k)))) == k + 1


def test_the_palette_stays_apart_for_colour_blind_readers():
    # In Oklab, 0.02 is about the least difference that can be seen.
    gaps = _likeness()[np.triu_indices(len(PALETTE), 1)] ** (-1 / 3)
    assert gaps.min() > 0.06
