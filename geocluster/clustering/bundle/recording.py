"""Describe a result as a bundle's record."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from geocluster.clustering.bundle.fingerprints import as_text, hash_clusters, hash_trips
from geocluster.clustering.bundle.record import AGGREGATIONS, FORMAT, UNSTORED_OPTIONS, Group, Record
from geocluster.clustering.result.outcome import Outcome, Part
from geocluster.clustering.result.result import ClusterResult
from geocluster.clustering.result.totals import OWN_UNITS
from geocluster.clustering.rows import Rows
from geocluster.coordinates.features import Features
from geocluster.methods import METHODS


def unnamed_columns(result: ClusterResult) -> dict[str, tuple[str, np.ndarray]]:
    """A name and a column for the weights and the times, where they were given as values."""
    rows, found = result._rows, {}
    if rows.weights is not None and rows.weight_name is None:
        found["weight"] = rows.layer.free_name("Weight"), rows.weights
    if (times := rows.extras.times) is not None and not isinstance(
        result._outcome.method.options()["time"], str
    ):
        values = times.decode(times.values) if times.zone is None else times.as_given().to_numpy()
        found["time"] = rows.layer.free_name("time"), np.ma.masked_array(values, times.missing)
    return found


def record_of(result: ClusterResult, features: Features | None, colors: list[str] | None) -> Record:
    """The record of `result` as it was made. `features` are its rows' geometry as it will be read back."""
    rows, outcome, method = result._rows, result._outcome, result._outcome.method
    added = {keyword: name for keyword, (name, _) in unnamed_columns(result).items()}
    options = {
        keyword: value
        for keyword, given in method.options().items()
        if keyword not in (*UNSTORED_OPTIONS, "ellipsoid") and (value := _plain(given)) is not None
    }
    if not isinstance(method.options().get("adjacency"), str | None):
        options["adjacency"] = "given"
    options |= {"attributes": method.attribute_names()} if method.attribute_names() else {}
    options |= {"time": added["time"], "time_format": None} if "time" in added else {}
    options.setdefault("metric", "geodesic" if rows.compares_places else "euclidean")
    if "n_clusters" in method.options():
        options.setdefault("n_clusters", None)

    columns, first = outcome.columns(rows.located), outcome.parts[0]
    keeps_costs = outcome.keeps_costs or callable(method.metric) or method.metric == "precomputed"
    numbers = np.ma.filled(np.ma.asarray(columns["cluster"], dtype=np.float64), np.nan)
    trips = hash_trips(rows, features, numbers, outcome.measures.get(OWN_UNITS) if keeps_costs else None)
    fingerprints, whole = hash_clusters(rows, trips, outcome.labels, outcome.n_clusters)
    places, rejected, geod = result._center_places, result._map.rejected_sites(), outcome.earth.geod
    facts: dict[str, Any] = {
        "number": outcome.cluster_numbers.tolist(),
        "group": [at for at, part in enumerate(outcome.parts) for _ in range(part.fit.n_clusters)],
        "name": outcome.names,
        "color": colors and colors[:-1],
        "center": _centers(outcome, places),
        "scores": [each for part in outcome.parts for each in _scores(part)] or None,
        "row": [each for part in outcome.parts for each in _listed(part.center_rows(len(rows)))] or None,
        "existing": outcome.is_existing.tolist(),
        "site": [each for part in outcome.parts for each in _sites(part)],
        "pieces": _listed(outcome.pieces) or None,
        "fingerprint": fingerprints,
    }
    clusters: Any = [
        {name: None if values is None else values[at] for name, values in facts.items()}
        for at in range(outcome.n_clusters)
    ]
    return Record(
        format=FORMAT,
        version=version("geocluster"),
        source=None if outcome.call is None else outcome.call.source,
        call={} if outcome.call is None else outcome.call.options,
        method=method.name if method.name in METHODS else None,
        options=options,
        ellipsoid=[float(geod.a), float(geod.f)],
        columns=dict(zip(columns, result._stored, strict=True)),
        reading=_reading(rows),
        compared=rows.value_names,
        compares_geometry=rows.compares_geometry,
        weight=added.get("weight", rows.weight_name),
        by=outcome.by,
        stats={
            str(name): known
            for name, ways in outcome.stats.items()
            if (known := [word for word in aggregation_words(ways) if word in AGGREGATIONS])
        },
        cost_unit=None if outcome.costs is None else outcome.costs.unit,
        left_out=[*outcome.left_out],
        has_sites=first.sites is not None
        or (method.metric == "precomputed" and first.fit.center_rows is not None),
        rejected=_listed(rejected),
        groups=[Group(key=part.key, claims=_claims(part)) for part in outcome.parts],
        clusters=clusters,
        fingerprint=whole,
        trips=as_text(trips) if keeps_costs else None,
        edited=outcome.edited,
    )


def aggregation_words(ways: Any) -> list[str]:
    """The name of each aggregation in one value of `stats`. A function has none."""
    listed = ways if isinstance(ways, list | tuple) else [ways]
    return [way.strip().lower() if isinstance(way, str) else "" for way in listed]


def _plain(value: Any) -> Any:
    """A number, a word or a mapping of those. Anything else is data or code, and gives None."""
    if hasattr(value, "items") and not hasattr(value, "index"):
        return {str(key): _plain(each) for key, each in value.items()}
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if isinstance(value, str | int | float) else None


def _listed(values: np.ndarray | None) -> list[Any]:
    return [] if values is None else values.tolist()


def _reading(rows: Rows) -> dict[str, str]:
    """Where columns placed rows that have other geometry of their own, how to read them again."""
    if rows.layer.location_columns or not (rows.reading.get("lat") or rows.reading.get("lon")):
        return {}
    found = {"lat": rows.reading.get("lat"), "lon": rows.reading.get("lon")}
    found["crs"] = rows.layer.crs.to_wkt() if rows.layer.crs else None
    return {keyword: str(value) for keyword, value in found.items() if value is not None}


def _centers(outcome: Outcome, places: np.ndarray | None) -> list[Any] | None:
    if outcome.method.metric != "precomputed":
        return outcome.centers.tolist()
    sites = outcome.parts[0].sites
    return None if places is None or (sites is not None and sites.places is None) else places.tolist()


def _scores(part: Part) -> list[list[float]]:
    profiles = part.fit.profiles
    return [] if profiles is None else profiles.space.split(profiles.centers)[1].T.tolist()


def _sites(part: Part) -> Iterator[dict[str, Any]]:
    columns = {} if part.sites is None else part.sites.own_columns(part.chosen_sites)
    return ({name: values[at] for name, values in columns.items()} for at in range(part.fit.n_clusters))


def _claims(part: Part) -> dict[str, float]:
    claims = {} if part.fit.descent is None else {"objective": part.fit.descent.objective}
    details = part.fit.details
    return claims | {name: float(details[name]) for name in ("objective", "bound", "gap") if name in details}
