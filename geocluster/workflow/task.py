"""A clustering job with its inputs read and checked, before any fitting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.coordinates.inputs import is_path
from geocluster.errors import InputError, name_rows, option
from geocluster.geometry.weights import aligned
from geocluster.inputs.call import Call
from geocluster.inputs.grouping import Grouping, read_grouping
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.opening import (
    leave_out,
    notice_left_out,
    open_rows,
    open_sites,
    with_parts,
    with_weights,
)
from geocluster.inputs.sites import Sites, are_column_numbers
from geocluster.keywords import Costing, Describing, FitOptions, Reading, take
from geocluster.layers.arrow_tables import rereadable
from geocluster.methods import choose_method, find_method, methods_that
from geocluster.methods.base import AUTO, Method
from geocluster.notices import notice, progress_bar
from geocluster.options import check_needs, declared
from geocluster.results.cluster_map import open_drawn
from geocluster.results.naming import check_names
from geocluster.results.stats import check_stats
from geocluster.results.wording import check_wording
from geocluster.workflow.current import (
    check_groups,
    open_earlier,
    with_earlier_result,
    with_file_as_path,
    with_homes,
)
from geocluster.workflow.quota import Quota

if TYPE_CHECKING:
    from geocluster.inputs.costing import Costs


@dataclass(frozen=True)
class Presentation:
    """What the result calls its column and its clusters, and what it tells of them and of itself."""

    column: str
    names: Any
    stats: Any
    like: Any
    words: Any
    ids: Any
    call: Call


@dataclass(frozen=True)
class Request:
    """What the user asked for. It is checked as far as it can be without reading the input."""

    method: Method
    reading: Reading
    costing: Costing
    weight: Any
    by: Any
    presentation: Presentation
    quota: Quota | None = None

    @classmethod
    def check(cls, data: Any, k: Any, **options: Any) -> "Request":
        """Sort the keywords of `cluster`, and refuse those that the method has no use for."""
        usual: dict[str, Any] = {
            "method": "kmeans",
            **dict.fromkeys(Describing.__annotations__),
            "column": "cluster",
        }
        told = {
            name: value
            for name, value in options.items()
            if not (isinstance(value, str) and value == usual.get(name))
        }
        own = {name: options.pop(name, value) for name, value in usual.items()}
        method, by, call = own["method"], own["by"], Call.of(data, {"k": k, **told})
        ids = options.pop("id", None) if options.get("matrix") is None else options.get("id")
        like = None if own["like"] is None else open_earlier(own["like"], "like")
        presentation = Presentation(own["column"], own["names"], own["stats"], like, own["words"], ids, call)
        quota = Quota.read(k, own["total_k"], by)
        k = quota.most if quota else k
        options = {keyword: rereadable(value) for keyword, value in options.items()}
        reading, weight = take(options, Reading), options.pop("weight", None)
        costing: Any = {
            keyword: value for keyword, value in take(options, Costing).items() if value is not None
        }
        _check_costing(costing, find_method(method), options)
        if "matrix" in costing or ("network" in costing and find_method(method).matrix_of != "neighbours"):
            options["metric"] = "precomputed"
        chosen = choose_method(method, k, options, [*usual, *FitOptions.__annotations__])
        if like is not None and chosen.current is not None:
            raise InputError(
                f"{option('current')} keeps numbers and names already, so leave out {option('like')}."
            )
        if by is not None and chosen.has_given_start():
            raise InputError(f"Centres given as {option('init')} can't be combined with {option('by')}.")
        return cls(chosen, reading, costing, weight, by, presentation, quota)


@dataclass(frozen=True, eq=False)
class Task:
    """What to cluster, and how. `method` has yet to be given its `sites`, which may differ between groups."""

    rows: LayerRows
    method: Method
    grouping: Grouping | None
    sites: Sites
    costs: "Costs | None"
    presentation: Presentation
    quota: Quota | None = None

    def __post_init__(self) -> None:
        others = [name for each in self.sites.lists for name in each.rows.layer.column_names]
        check_wording(self.presentation.words, self.presentation.ids, self.rows.layer.column_names, others)
        check_names(self.presentation.names, self.rows, self.sites)
        check_stats(self.presentation.stats, self.rows)


def read_rows(data: Any, request: Request) -> LayerRows:
    """Read the whole input, with its weights and whatever else the method takes."""
    data, method = rereadable(data), request.method
    others = [name for name in (request.weight, request.by) if name is not None and np.ndim(name) == 0]
    rows = leave_out(open_rows(data, request.reading, method), data, [*others, *method.columns_read()])
    notice_left_out(rows := with_parts(rows, data, with_earlier_result(method, rows)))
    return with_weights(rows, aligned(request.weight, data, "weights"))


@progress_bar("Reading")
def prepare(data: Any, request: Request, read: Callable[[Any, Request], LayerRows] = read_rows) -> Task:
    """Read the input, its groups, and the sites and costs that the options name."""
    if request.costing or request.method.by_table:
        return _prepare_with_costs(data, request)
    rows = read(data, request)
    order = (request.reading.get("order") or "lonlat") if rows.compares_places else None
    method = with_file_as_path(request.method, rows).with_options(order=order)
    if method.has_given_start():
        method = method.with_options(init=open_sites(rows, method.init, "init").compared(order=order))
    if method.area is not None:
        method = method.with_options(area=open_drawn(method.area, "area"))
    rows, grouping = _without_covering(rows, _grouping(rows, data, request))
    rows, sites = with_homes(rows, Sites.read(rows, method, None), method)
    check_groups(rows, grouping)
    return Task(rows, method, grouping, sites, None, request.presentation, request.quota)


def _prepare_with_costs(data: Any, request: Request) -> Task:
    from geocluster.inputs import costing  # It loads pandas and much of SciPy.

    method, given = request.method, request.costing.copy()
    if not given:
        data, given["matrix"] = costing.split_matrix(
            rereadable(data), method, request.reading.get("encoding")
        )
    rows, has_places = read_rows(data, request), not method.by_table
    if (
        method.chooses_sites
        and method.candidates is None
        and (n_sites := costing.count_columns(given.get("matrix"))) not in (None, len(rows))
    ):
        fixed = method.fixed_centers
        is_layer = fixed is not None and not are_column_numbers(fixed)
        method = method.with_options(candidates=fixed if is_layer else costing.numbered("site", n_sites or 0))
    if method.has_given_start() and is_path(method.init):
        raise InputError(f"With costs, {option('init')} is a list of row numbers, not a file.")
    sites = Sites.read(rows, method, next(reversed(costing.id_columns(given)), None))
    costs = costing.Costs.read(rows, sites, method, given)
    sites = costs.without_scraps(rows, sites) if method.chooses_sites else sites
    method = costs.in_own_unit(method).with_options(order="lonlat" if has_places else None)
    return Task(
        rows, method, _grouping(rows, data, request), sites, costs, request.presentation, request.quota
    )


def _grouping(rows: LayerRows, data: Any, request: Request) -> Grouping | None:
    return None if request.by is None else read_grouping(rows, aligned(request.by, data, "groups"))


def _without_covering(rows: LayerRows, grouping: Grouping | None) -> tuple[LayerRows, Grouping | None]:
    """Leave out each polygon that covers others of its own group, since it would count their load twice."""
    groups, covers = (
        grouping.members if grouping else [np.flatnonzero(rows.complete)],
        np.zeros(len(rows), bool),
    )
    for members in groups:
        covers[rows.footprints.covering(members)] = True
    if not covers.any():
        return rows, grouping
    notice(f"The polygon covers others, and so gets no cluster, in {name_rows(np.flatnonzero(covers))}.")
    weights = None if rows.weights is None else np.where(covers, 0, rows.weights)
    grouping = grouping and replace(grouping, members=[members[~covers[members]] for members in groups])
    return replace(rows, covers_others=covers, weights=weights), grouping


def _check_costing(costing: Costing, row: type[Method], options: dict[str, Any]) -> None:
    check_needs(declared(Costing), costing)
    source = "network" if "network" in costing else "matrix"
    clashes = ["metric"] * (str(options.get("metric", "precomputed")) != "precomputed")
    clashes += ["attributes"] * (options.get("attributes") is not None)
    clashes += ["between"] * (options.get("between") == "edges")
    if costing and (clashes := clashes + ["matrix"] * (source == "network" and "matrix" in costing)):
        raise InputError(f"{option(source)} can't be combined with {option(clashes[0])}. Give one of them.")
    if source == "network" and not row.on_network:
        able = methods_that(lambda other: other.on_network)
        raise InputError(f"Method {row.name!r} doesn't take {option('network')}. It is for: {able}.")
    if source == "network" and str(options.get("eps")).lower() == AUTO:
        raise InputError(f"With {option('network')}, give {option('eps')} as a length, and not as 'auto'.")
    if "matrix_columns" in costing and row.matrix_of == "similarities":
        raise InputError(f"{option('matrix_columns')} is for a table of costs, not of similarities.")
