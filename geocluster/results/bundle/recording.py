"""Describe a result as a bundle's record."""

from datetime import timedelta
from importlib.metadata import version
from typing import Any

import numpy as np
from msgspec import UNSET

from geocluster.coordinates.features import Features
from geocluster.geometry.units import read_duration
from geocluster.inputs.layer_rows import LayerRows
from geocluster.methods import METHODS
from geocluster.options import time_columns
from geocluster.results.bundle.fingerprints import NO_ROWS, as_text, hash_clusters, hash_rows
from geocluster.results.bundle.record import AGGREGATIONS, FORMAT, UNSTORED_OPTIONS, Record, StoredCluster
from geocluster.results.clustered import Clustered
from geocluster.results.labelling import KnownGroup
from geocluster.results.outcome import LASTING_COLUMNS, Outcome, Part
from geocluster.results.stats import aggregations
from geocluster.results.totals import OWN_UNITS


def unnamed_columns(clusters: Clustered) -> dict[str, tuple[str, np.ndarray]]:
    """A name and a column for the weights, times and tested figures that were given as values."""
    rows, found = clusters.rows, {}
    if rows.weights is not None and rows.weight_name is None:
        found["weight"] = rows.layer.free_name("Weight"), rows.weights
    times = rows.times
    if times is not None and not time_columns(clusters.outcome.method.time):
        values = times.decode(times.values) if times.zone is None else times.as_given().to_numpy()
        found["time"] = rows.layer.free_name("time"), np.ma.masked_array(values, times.missing)
    for keyword, given in clusters.outcome.method.tested().items():
        if rows.tested is not None and not isinstance(given, str):
            found[keyword] = rows.layer.free_name(keyword), rows.tested[keyword]
    return found


def record_of(
    clusters: Clustered, features: Features | None, colors: list[str] | None, *, hashes_costs: bool = True
) -> Record:
    """The record of `clusters`. `features` are the rows' geometry as it will be read back."""
    rows, outcome, method = clusters.rows, clusters.outcome, clusters.outcome.method
    added = {keyword: name for keyword, (name, _) in unnamed_columns(clusters).items()}
    keeps_costs = outcome.keeps_costs or callable(method.metric) or method.by_table
    numbers = np.where(outcome.fitted(rows.located), clusters.row_numbers, np.nan)
    costs = outcome.row_columns.get(OWN_UNITS) if keeps_costs and hashes_costs else None
    hashes = hash_rows(rows, features, numbers, costs)
    fingerprints, whole = hash_clusters(rows, hashes, numbers)
    geod, rejected = outcome.earth.geod, outcome.sites.rejected
    return Record(
        format=FORMAT,
        version=version("geocluster"),
        source=None if outcome.call is None else outcome.call.source,
        call={} if outcome.call is None else outcome.call.options,
        method=method.name if method.name in METHODS else None,
        options=_options(rows, outcome, added),
        ellipsoid=(float(geod.a), float(geod.f)),
        columns=clusters.stored,
        reading=_reading(rows),
        compared=rows.value_names,
        compares_geometry=rows.compares_geometry,
        weight=added.get("weight", rows.weight_name),
        by=outcome.by,
        stats={
            str(name): known
            for name, ways in outcome.stats.items()
            if (known := [word for word in aggregations(ways) if word in AGGREGATIONS])
        },
        cost_unit=None if outcome.costs is None else outcome.costs.unit,
        left_out=[*outcome.left_out],
        has_sites=outcome.sites.are_chosen,
        rejected=[] if rejected is None else rejected.tolist(),
        rejected_names={
            name: values.tolist()
            for name, values in outcome.sites.rejected_columns.items()
            if name in outcome.site_name_columns
        },
        groups=[KnownGroup(part.key, _quality(part), {**part.fit.test}) for part in outcome.parts],
        clusters=_clusters(clusters, colors, fingerprints),
        fingerprint=whole,
        trips=as_text(hashes) if keeps_costs or outcome.row_columns.keys() - LASTING_COLUMNS else None,
        edited=outcome.edited,
        nodata=UNSET if outcome.is_early else np.asarray(method.nodata).tolist(),
        keeps_costs=keeps_costs,
        words={**outcome.words},
        ids=[*outcome.ids],
        earlier_names=[*outcome.earlier_names.items()],
        join=rows.layer.join,
    )


def _clusters(
    clusters: Clustered, colors: list[str] | None, fingerprints: dict[int, str]
) -> list[StoredCluster]:
    outcome, sites = clusters.outcome, clusters.outcome.sites
    centers: np.ndarray | None = outcome.centers
    if outcome.method.by_table:
        centers = sites.places if sites.are_chosen else clusters.center_places
    profiles = [part.fit.profiles for part in outcome.parts]
    scores = [row for each in profiles if each for row in each.space.split(each.centers)[1].T.tolist()]
    site_columns = sites.columns if outcome.method.chooses_sites else {}
    own = {name: values for name, values in outcome.cluster_columns.items() if name != "pieces"}
    facts = zip(outcome.cluster_numbers.tolist(), outcome.groups.tolist(), outcome.is_existing, strict=True)
    return [
        StoredCluster(
            number=number,
            group=group,
            name=outcome.names[at] if outcome.names else None,
            color=colors[at] if colors else None,
            center=None if centers is None else centers[at].tolist(),
            scores=scores[at] if len(scores) == outcome.n_clusters else None,
            row=None if sites.rows is None else int(sites.rows[at]),
            existing=bool(is_existing),
            site={name: values[at] for name, values in site_columns.items()},
            columns={name: values[at] for name, values in own.items()},
            pieces=None if outcome.pieces is None else int(outcome.pieces[at]),
            fingerprint=fingerprints.get(number, NO_ROWS),
        )
        for at, (number, group, is_existing) in enumerate(facts)
    ]


def _options(rows: LayerRows, outcome: Outcome, added: dict[str, str]) -> dict[str, Any]:
    """The method's options, as far as they are plain values or name columns."""
    given = outcome.method.options()
    options = {
        keyword: value
        for keyword in given
        if keyword not in (*UNSTORED_OPTIONS, "ellipsoid", "nodata")
        and (value := _plain(given[keyword])) is not None
    }
    options.setdefault("metric", "geodesic" if rows.compares_places else "euclidean")
    if "n_clusters" in given:
        options.setdefault("n_clusters", None)
    is_by_road = outcome.costs is not None and outcome.method.uses_adjacency()
    if is_by_road or not isinstance(given.get("adjacency"), str | None):
        options["adjacency"] = "given"
    if attributes := outcome.method.attribute_names():
        options["attributes"] = attributes
    options |= {keyword: name for keyword, name in added.items() if keyword != "weight"}
    if "time" in added:
        options["time_format"] = None
    elif times := time_columns(given.get("time")):
        options.setdefault("time", times)
    for keyword, value in given.items():
        if isinstance(value, timedelta | np.timedelta64):
            options[keyword] = f"{read_duration(value, keyword)}us"
    if given.get("correction", "") is None:  # It isn't the default, as None otherwise is.
        options["correction"] = "none"
    return options


def _plain(value: Any) -> Any:
    """A number, a word or a mapping of those. Anything else is data or code, and gives None."""
    if hasattr(value, "items") and not hasattr(value, "index"):
        return {str(key): _plain(each) for key, each in value.items()}
    value = value.item() if isinstance(value, np.integer | np.floating | np.bool_) else value
    return value if isinstance(value, str | int | float) else None


def _reading(rows: LayerRows) -> dict[str, str]:
    """Where columns placed rows that have other geometry of their own, how to read them again."""
    if rows.layer.location_columns or not (rows.reading.get("lat") or rows.reading.get("lon")):
        return {}
    found = {"lat": rows.reading.get("lat"), "lon": rows.reading.get("lon")}
    found["crs"] = rows.layer.crs.to_wkt() if rows.layer.crs else None
    return {keyword: str(value) for keyword, value in found.items() if value is not None}


def _quality(part: Part) -> dict[Any, float]:
    facts = {name: getattr(part.fit, name) for name in ("objective", "bound", "gap")}
    return {name: float(value) for name, value in facts.items() if value is not None}
