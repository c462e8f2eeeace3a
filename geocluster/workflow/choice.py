"""Compare several values of k for a layer."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from geocluster.errors import InputError, option
from geocluster.keywords import FitOptions, PathName, spelled_out
from geocluster.methods import find_method
from geocluster.methods.base import AUTO
from geocluster.notices import progress_bar
from geocluster.options import declared
from geocluster.results.cluster_map import is_drawable
from geocluster.results.display import html_report, objective_name, records, text_table
from geocluster.results.outcome import describe
from geocluster.results.result import ClusterResult
from geocluster.workflow.fitting import Batch
from geocluster.workflow.task import Request, Task, prepare

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame


class KComparison:
    """How well each k does.

    Attributes:
        clear: whether the data has natural clusters. If not, `best` is only as good as any other k.
        best: the recommended k, and `reason`, a few sentences on why.
        elbow: the k where the objective's curve bends most; None if it bends no more than for noise.
        sample_size: how many rows the silhouettes are from; None if from all.
    """

    def __init__(self, task: Task, ks: Iterable[int] | None) -> None:
        self._batch = Batch.whole(task)
        self._choice = choice = self._batch.compare(ks)
        self._objective = objective_name(task.method)
        self.clear: bool = choice.clear
        self.best: int = choice.best
        self.elbow: int | None = choice.elbow
        self.reason: str = choice.reason
        self.sample_size: int | None = choice.sample_size

    @cached_property
    def table(self) -> "DataFrame":
        """A DataFrame with a row for each k: its objective, its mean silhouette, and which k were picked."""
        import pandas as pd

        ks = self._columns["k"]
        return pd.DataFrame({**self._columns, "elbow": ks == self.elbow, "best": ks == self.best})

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """The elbow plot beside the mean silhouettes. Returns the figure."""
        from geocluster.maps import plot_k_choice

        ks, objectives, silhouettes = self._columns.values()
        picks = self.best, self.elbow
        return plot_k_choice(
            ks, objectives, silhouettes, *picks, clear=self.clear, objective=self._objective, figure=figure
        )

    def plot_silhouettes(self, ax: "Axes | None" = None) -> "Axes":
        """Each point's silhouette at the best k, by cluster, in the colours that the map has at that k."""
        from geocluster.maps import plot_silhouettes

        values, labels = self._choice.silhouette_values, self._choice.silhouette_labels
        return plot_silhouettes(values, labels, ax, colors=self._colors, title=f"k = {self.best}")

    @cached_property
    def _colors(self) -> Sequence[str]:
        """Colours depend on which clusters are neighbours, so the best k is fitted once more."""
        from geocluster.maps.colors import PALETTE, cluster_colors

        task = self._batch.task
        if not is_drawable(task.rows):
            return PALETTE
        outcome = describe(task.rows, [self._batch.fit(self.best)], costs=task.costs)
        return cluster_colors(ClusterResult.with_columns(task.rows, outcome, "cluster").scene)[:-1]

    def save_plot(self, path: PathName, *, dpi: float | None = None) -> None:
        """Write `plot` as PNG, SVG or PDF."""
        from matplotlib.figure import Figure

        from geocluster.maps import save_figure

        save_figure(self.plot(Figure(figsize=(9, 3.6), layout="constrained")), path, dpi=dpi)

    def summary(self) -> dict[str, Any]:
        """The comparison as plain values, ready for JSON."""
        facts = {name: getattr(self, name) for name in ("clear", "best", "elbow", "reason", "sample_size")}
        return facts | {"table": records(self._columns)}

    def __repr__(self) -> str:
        return f"{text_table(self._marked, None)}\n{self.reason}"

    def _repr_html_(self) -> str:
        return html_report(self.reason, self._marked, None)

    @property
    def _columns(self) -> dict[str, np.ndarray]:
        choice = self._choice
        columns = {"k": choice.ks, "objective": choice.objectives, "silhouette": choice.silhouettes}
        return {name: np.asarray(values) for name, values in columns.items()}

    @property
    def _marked(self) -> dict[str, Any]:
        picks = {"best" if self.clear else "highest": self.best, "elbow": self.elbow}
        notes = [", ".join(name for name, pick in picks.items() if pick == k) for k in self._columns["k"]]
        return {**self._columns, "": notes}


@spelled_out(FitOptions)
@progress_bar("Choosing k")
def choose_k(
    data: Any, k: Iterable[int] | None = None, *, method: str = "kmeans", **options: Unpack[FitOptions]
) -> KComparison:
    """Fit each of `k`, and recommend one. The result's `clear` says whether there are natural clusters.

    By default `k` is 2 to 20, as far as the data allows, and goes on to any natural k up to 150. The other
    arguments are those of `cluster`, but for `by`.

    >>> import geocluster as geo
    >>> choose_k(geo.datasets.sixteen_points(), k=range(2, 7)).best
    4
    """
    if "n_clusters" not in declared(row := find_method(method)):
        raise InputError(
            f"Method {row.name!r} finds the number of clusters itself, so there is no k to choose."
        )
    if (request := Request.check(data, AUTO, method=method, **options)).by is not None:
        raise InputError(f"With {option('by')} each group has its own best k. Cluster with k='auto' instead.")
    return KComparison(prepare(data, request), k)
