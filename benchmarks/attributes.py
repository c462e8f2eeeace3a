"""k-means on place and six attributes, against scikit-learn on the stacked columns.

Both sets of labels are judged by geodesic distances and z-scores about each cluster's mean.
"""

import argparse

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.measure import print_header, print_row, timed
from benchmarks.workloads import places, unit_vectors
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.sample import Sample
from geocluster.geometry.attributes.product import ProductSpace
from geocluster.geometry.attributes.scores import Scaler
from geocluster.geometry.measures import cluster_means
from geocluster.methods.centers import KMeansMethod

N_ATTRIBUTES = 6


def noise(lonlat, rng):
    """Attributes with no structure, on which k-means converges slowest."""
    return rng.normal(size=(N_ATTRIBUTES, len(lonlat)))


def segments(lonlat, rng):
    """Twenty overlapping kinds of row, with a trend across the globe, and two skewed columns."""
    kinds = 1.5 * rng.normal(size=(N_ATTRIBUTES, 20))[:, rng.integers(20, size=len(lonlat))]
    values = kinds + rng.normal(size=(N_ATTRIBUTES, 3)) @ unit_vectors(lonlat).T + noise(lonlat, rng)
    values[:2] = np.exp(values[:2] / 3)
    return values


def prepare(method, lonlat, values, share):
    columns = {str(number): column for number, column in enumerate(values)}
    sample, scores = Sample.read(method, lonlat), Scaler.fit(columns).encode(columns)
    space = ProductSpace.fit(sample.space, sample.points, scores, sample.weights, share)
    return Sample.of(method, space, space.join(sample.points, scores))


def objective(sample, labels):
    means = cluster_means(sample.space, sample.points, sample.weights, labels, labels.max() + 1)
    return (sample.space.lengths(sample.points, means, labels) ** 2).sum()


def compare(n, k, attributes, share, peer_name, peer):
    """`peer` takes the method, the places and the stacked columns, and returns labels."""
    lonlat, method = places(n), KMeansMethod(k, order="lonlat")
    values = attributes(lonlat, np.random.default_rng(0))
    sample = prepare(method, lonlat, values, share)
    stacked = sample.points[: sample.space.n_axes].T.copy()
    estimate(method, prepare(method, lonlat[:3000], values[:, :3000], share))
    seconds, fit = timed(lambda: estimate(method, prepare(method, lonlat, values, share)))
    peer_seconds, labels = timed(lambda: peer(method, lonlat, stacked))
    ratio = fit.descent.objective / objective(sample, labels)
    job = f"{n:,} rows, k = {k}, {attributes.__name__}, share {share}"
    print_row(job, f"{seconds:.2f}", peer_name, f"{peer_seconds / seconds:.1f}x", f"{ratio:.4f}")


def plain(method, lonlat, stacked):
    return estimate(method, Sample.read(method, lonlat)).labels


def one_start(method, lonlat, stacked):
    return KMeans(method.n_clusters, n_init=1, random_state=0).fit_predict(stacked)


def ten_starts(method, lonlat, stacked):
    return KMeans(method.n_clusters, n_init=10, random_state=0).fit_predict(stacked[:, -N_ATTRIBUTES:])


def quality():
    for n, k in ((3000, 10), (3000, 50), (30_000, 10), (30_000, 50)):
        compare(n, k, segments, 0, "Plain geodesic k-means", plain)
        for attributes in (segments, noise):
            compare(n, k, attributes, 1, "scikit-learn, ten starts", ten_starts)


def speed():
    for attributes in (segments, noise):
        for n, k in ((300_000, 30), (1_000_000, 100)):
            compare(n, k, attributes, 0.5, "scikit-learn, one start", one_start)


def main():
    parts = {part.__name__: part for part in (quality, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args().only
    print_header("Job", "Seconds", "Peer", "Speed ratio", "Objective ratio")
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
