"""The result's plots of how the fit went."""

from typing import Any

from geocluster.clustering.cluster_map import ClusterMap
from geocluster.clustering.fitting import Part, in_model_order
from geocluster.clustering.rows import Kind
from geocluster.clustering.task import Task
from geocluster.errors import InputError


class FitPlots:
    """Each plot needs one fitted model, so none is drawn for a result with `by`."""

    _task: Task
    _parts: list[Part]

    @property
    def _map(self) -> ClusterMap:
        raise NotImplementedError

    def plot_history(self, ax: Any = None, *, title: str | None = None) -> Any:
        """The learning curve: the objective after each iteration. `effort="none"` shows the whole descent."""
        from geocluster.maps import plot_history

        return plot_history(self._fitted("history_"), ax, objective=objective_name(self._task), title=title)

    def plot_center_paths(self, ax: Any = None, *, step: Any = None, **options: Any) -> Any:
        """The way that each centre took, on the map. Several values of `step` give a panel for each."""
        from geocluster.maps import plot_center_paths

        paths, rows = self._fitted("center_path_"), self._task.rows
        visited = paths.reshape(-1, paths.shape[2])
        if rows.kind is Kind.PLACE:
            visited = in_model_order(visited, self._parts[0].model)
        elif rows.lonlat is not None and (visited := rows.layer.to_lonlat(visited)) is None:
            raise InputError("These centres moved among attributes, not places, so their paths have no map.")
        paths = visited.reshape(*paths.shape[:2], -1)
        return plot_center_paths(self._map.scene(), paths, ax, step=step, **self._map.options(**options))

    def plot_eigenvalues(self, ax: Any = None, *, title: str | None = None) -> Any:
        """The smallest eigenvalues of a spectral fit's Laplacian."""
        from geocluster.maps import plot_eigenvalues

        return plot_eigenvalues(self._fitted("spectrum_"), self._parts[0].n_clusters, ax, title=title)

    def plot_graph(self, ax: Any = None, **options: Any) -> Any:
        """A spectral fit's similarity graph, on the map."""
        from geocluster.maps import plot_graph

        affinity, scene = self._fitted("affinity_matrix_"), self._map.scene(members=self._parts[0].members)
        return plot_graph(scene, affinity, ax, **self._map.options(**options))

    def _fitted(self, attribute: str) -> Any:
        if self._task.grouping is not None:
            raise InputError("With by=, each group has a fit of its own. Cluster one group to plot its fit.")
        if not hasattr(self._parts[0].model, attribute):
            raise InputError(f"Method {self._task.method!r} has no {attribute} to plot.")
        return getattr(self._parts[0].model, attribute)


def objective_name(task: Task) -> str:
    """What the method minimises, with its unit where that is known."""
    in_metres = task.estimator.metric in ("geodesic", "haversine")
    if task.method in ("kmedians", "kmedoids"):
        return "Sum of distances" + " (m)" * in_metres
    return "Sum of squared distances" + " (m²)" * in_metres
