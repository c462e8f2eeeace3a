"""Each method as a scikit-learn estimator. All have `labels_`, numbered from 0 by falling weight."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.fuzzy import share_points
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.estimators.clusterer import Clusterer
from geocluster.estimators.iterative import IterativeClusterer
from geocluster.geometry.distance.matrix_space import read_distances
from geocluster.methods.base import Method
from geocluster.methods.centers import FuzzyMethod, Iterative, KMeansMethod, KMediansMethod, KMedoidsMethod
from geocluster.methods.chance import HotSpotsMethod, ScanMethod
from geocluster.methods.density import DbscanMethod, HdbscanMethod, StopsMethod
from geocluster.methods.regions import RegionsMethod
from geocluster.methods.sites import SitesMethod
from geocluster.methods.spectral import SpectralMethod
from geocluster.threads import use_threads


class KMeans(KMeansMethod, IterativeClusterer):
    """Clusters with the least weighted sum of squared distances, in m² on the ellipsoid.

    Limits hold for `labels_`, or fitting raises an error. With limits and `n_clusters=None`, it finds as few
    clusters as it can. `history_` and `center_path_` record the iterations on the full data.

    >>> KMeans(2, order="latlon").fit_predict([(0, 179), (0, -179), (1, 180), (50, 8)]).tolist()
    [0, 0, 0, 1]
    """


class KMedians(KMediansMethod, IterativeClusterer):
    """Clusters with the least weighted sum of distances, in metres. It is used as `KMeans` is.

    >>> around_pole = [(90, 0), (80, 0), (80, 120), (80, -120)]
    >>> KMedians(1, order="latlon").fit(around_pole).cluster_centers_[0, 0].item()
    90.0
    """


class KMedoids(KMedoidsMethod, IterativeClusterer):
    """Clusters with the least weighted sum of distances to centres that are rows of the input.

    With metric "precomputed", `X[i, j]` is the distance from row i to a centre at row j, and new rows come
    as their distances to the fitted ones. With "hamming", `X` holds categories of any type.

    >>> KMedoids(2, order="latlon").fit([(0, 179), (0, -179), (0, 180), (50, 8)]).medoid_indices_.tolist()
    [2, 3]
    """

    medoid_indices_: Ints  # Each centre's position in `X`, or -1 for a fixed centre that lies on no row.

    def predict(self, X: Any) -> Ints:
        """The nearest centre to each row."""
        return self.transform(X).argmin(axis=1) if self.by_table else super().predict(X)

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre."""
        if not self.by_table:
            return super().transform(X)
        check_is_fitted(self, "labels_")
        if (table := read_distances(X)).shape[1] != self.n_features_in_:
            raise InputError(
                f"Expected distances to the {self.n_features_in_:,} fitted rows, got {table.shape[1]:,}."
            )
        return table[:, self.medoid_indices_].astype(np.float64)

    def _costs(self, X: Any) -> Floats:
        return np.asarray(self.transform(X)).min(axis=1) if self.by_table else super()._costs(X)


class FuzzyCMeans(FuzzyMethod, IterativeClusterer):
    """Soft clusters, with the least Σ w·uᵐ·d². Each row's memberships u sum to 1.

    >>> places = [(0, 179), (0, -179), (0, 180), (0, 90), (0, 91), (0, 150)]
    >>> FuzzyCMeans(2, order="latlon").fit(places).membership_.round(1).tolist()
    [[1.0, 0.0], [1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [0.9, 0.1]]
    """

    membership_: Floats

    def predict_proba(self, X: Any) -> Floats:
        """Each row's membership of each cluster."""
        with use_threads(self.n_jobs):
            return share_points(*self._beside_centers(X), self.fuzziness)[0]

    def _costs(self, X: Any) -> Floats:
        return share_points(*self._beside_centers(X), self.fuzziness)[1]


class SpectralClustering(SpectralMethod, Clusterer):
    """Clusters of any shape, by cutting a graph of neighbours where its links are weak.

    With metric "precomputed", `X` is a symmetric matrix of similarities.

    >>> rings = [(lat, lon) for lat in (89.8, 88) for lon in range(0, 360, 9)]
    >>> labels = SpectralClustering(2, order="latlon").fit_predict(rings)
    >>> len(set(labels[:40])), len(set(labels[40:])), len(set(labels))
    (1, 1, 2)
    """

    n_clusters_: int
    n_connected_components_: int
    n_neighbors_: int | None
    kernel_scale_: Floats | float  # By default each row has its own.
    eigenvalues_: Floats  # The k smallest.
    spectrum_: Floats  # Those and the next few, to judge the gap by.
    eigenvectors_: Floats
    embedding_: Floats
    affinity_matrix_: csr_array  # A repeated row is linked only to its first copy.


class DBSCAN(DbscanMethod, Clusterer):
    """Dense clusters of one stated density. Other rows are noise, labelled -1.

    A row is a *core* if the rows within `eps` of it, itself included, weigh at least `min_samples`. Cores
    within `eps` of each other share a cluster, and any other row within `eps` of a core joins it.

    >>> rows = [(0, 179.999), (0, 180), (0, -179.999), (0, 170)]
    >>> DBSCAN("150m", min_samples=3, order="latlon").fit_predict(rows).tolist()
    [0, 0, 0, -1]
    """

    core_sample_indices_: Ints


class HDBSCAN(HdbscanMethod, Clusterer):
    """Dense clusters of differing density. Other rows are noise, labelled -1.

    >>> rows = [(0, 179.9), (0, 180), (0, -179.9), (5, 178), (5, 179), (6, 178), (-60, 90)]
    >>> HDBSCAN(3, order="latlon").fit_predict(rows, sample_weight=[2, 1, 1, 1, 1, 1, 1]).tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    probabilities_: Floats  # How firmly each row is in its cluster, from 1 at the heart to 0 for noise.


class Stops(StopsMethod, Clusterer):
    """Where one track stood still, in order of time. Fixes on the move are noise, labelled -1.

    >>> track = [(0, 180), (0, -179.9999), (0, -179.9), (0, -179.8)]
    >>> Stops("100m", 5, time=[0, 4, 9, 10], order="latlon").fit_predict(track).tolist()
    [0, 0, -1, -1]
    """

    start_: np.ndarray  # Each of these has a value for each stop.
    end_: np.ndarray
    duration_: Floats
    place_: Ints


class HotSpots(HotSpotsMethod, Clusterer):
    """Where values, rates or events are higher or lower than chance would give, by Gi* or local Moran's I.

    Significant neighbours of one kind form a cluster. Other rows are labelled -1.

    >>> street, rents = [(0, 179.9 + at / 1000) for at in range(60)], [9] * 8 + [1] * 52
    >>> HotSpots(rents, order="latlon").fit(street).labels_[[0, 5, 30]].tolist()
    [0, 0, -1]
    """

    z_score_: Floats
    p_value_: Floats
    spot_: np.ndarray  # This is each row's kind of spot, or None.
    moran_i_: Floats


class Scan(ScanMethod, Clusterer):
    """Kulldorff's scan: the circles that hold more cases than chance would give, strongest first.

    >>> towns = [(0, 179), (0, -179), (5, 170), (9, 160), (-8, 150)]
    >>> Scan([30, 25, 5, 8, 6], population=[1000] * 5, order="latlon").fit_predict(towns).tolist()
    [0, 0, -1, -1, -1]
    """

    cases_: Floats  # Each of these has a value for each cluster.
    expected_: Floats
    relative_risk_: Floats
    llr_: Floats
    p_value_: Floats
    radius_m_: Floats


class Regions(RegionsMethod, Clusterer):
    """Regions in one piece each, whose rows are as alike in their `attributes` as can be found.

    With `n_clusters=None` and a floor, there are as many as can meet it. Weights count only toward the floor.

    >>> import pandas as pd
    >>> street = pd.DataFrame({"lat": 0, "lon": [178, 179, 180, -179, -178], "rent": [9, 9, 9, 1, 2]})
    >>> Regions(2, attributes=["rent"]).fit_predict(street).tolist()
    [0, 0, 0, 1, 1]
    """

    adjacency_: csr_array  # This says which rows touch, with the links to islands.


class SiteSelection(SitesMethod, Clusterer):
    """The best choice of sites among `candidates`, with a proven `bound_` on how much better any could be.

    With metric "precomputed", `X` has a column of costs for each site, and `fixed_centers` are columns.

    >>> model = SiteSelection(2, metric="precomputed").fit([[1, 5, 9], [2, 5, 9], [9, 5, 1]])
    >>> model.site_indices_.tolist(), model.objective_, model.gap_
    ([0, 2], 4.0, 0.0)
    """

    site_indices_: Ints  # Each site's position among the candidates, or -1 for a fixed centre that isn't one.
    objective_: float
    bound_: float
    gap_: float
    costs_: Floats  # Each row's cost to its site, which is infinite if it has none.

    def _adopt(self, fit: Fit) -> Self:
        assert fit.centers is not None and fit.center_rows is not None
        self.site_indices_ = fit.centers[0].astype(np.intp) if self.by_table else fit.center_rows
        return super()._adopt(replace(fit, center_rows=None))


def as_estimator(method: Method, fit: Fit) -> Clusterer:
    """A fitted estimator that shows `fit`. A method with no class above gets a plain one."""
    row = type(method)
    base = IterativeClusterer if isinstance(method, Iterative) else Clusterer
    shell = next((each for each in row.__subclasses__() if issubclass(each, base)), None)
    return (shell or type(row.__name__, (row, base), {}))(**method.options())._adopt(fit)
