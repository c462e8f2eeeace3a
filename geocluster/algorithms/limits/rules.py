"""Read the limits that the user asked for, say what they rule out, and check a result against them."""

import math
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from geocluster.algorithms.assignment.bounds import LOAD, SIZE, SUM_ROUNDING, Bounds
from geocluster.algorithms.limits.resources import Resource, clusters, number
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints, sums_by
from geocluster.errors import ROWS, InputError, option, prefixed
from geocluster.geometry.units import read_length
from geocluster.geometry.weights import in_unit, weight_unit
from geocluster.methods.base import Method
from geocluster.options import check_count, check_number


class Impossible(InputError):
    """No clustering can meet the limits."""

    @classmethod
    def because(cls, reason: str, rows: Collection[int] = ()) -> Self:
        return cls(f"The limits are impossible: {reason}", rows=rows)


class NotFound(InputError):
    """The search ended without meeting the limits, which proves nothing."""

    @classmethod
    def because(cls, shortfall: str) -> Self:
        return cls(
            f"No clustering within the limits was found, though one may exist: {shortfall}. "
            f"Loosen a limit, change k, or set {option('effort')} to 'high'."
        )

    @classmethod
    def in_one_piece(cls, shortfall: str) -> Self:
        return cls.because(f"with each cluster in one piece, as {option('contiguous')} asks, {shortfall}")


@dataclass(frozen=True, eq=False)
class Limits:
    """Every cluster must keep to these. `radius` is in the space's lengths, which `unit` names."""

    resources: tuple[Resource, ...]  # These are SIZE, LOAD, and then each column that has a limit.
    balanced: bool  # Sizes differ by at most one row, or loads by at most the heaviest row.
    tolerances: dict[int, float]  # Each kind is within this share of its mean. `balanced` is then False.
    radius: float
    unit: str
    n_fixed: int  # The first clusters have fixed centres, and may be empty unless a limit forbids it.
    locked: Ints | None = None  # Each row must be in this cluster, unless it is -1.
    titles: tuple[str, ...] = ()  # A message calls the clusters this, if users know them already.

    @classmethod
    def read(cls, method: Method, sample: Sample) -> Self:
        """Check whichever limits `method` offers, for the rows of `sample`."""
        options, space = method.options(), sample.space
        resources = (
            _read_sizes(options, sample),
            _read_loads(options, sample),
            *_read_columns(method, sample),
        )
        radius = math.inf
        if options.get("max_radius") is not None:
            radius = read_length(options["max_radius"], "max_radius", space.in_metres)
        unit = " m" if space.geographic else ""
        return cls(resources, *_read_balanced(method), radius, unit, sample.fixed.shape[1])

    def of_rows(self, rows: Ints) -> Self:
        """Return the same limits for the chosen rows, in that order."""
        resources = tuple(replace(each, amounts=each.amounts[rows]) for each in self.resources)
        return replace(self, resources=resources, locked=None if self.locked is None else self.locked[rows])

    def merged(self, groups: Ints, firsts: Ints) -> Self:
        """Return the same limits with each group of rows as one. `firsts` has a row of each."""
        sizes, *others = (replace(each, amounts=sums_by(groups, each.amounts)) for each in self.resources)
        # The solver counts on a size of 1 for each row, so the true sizes become one more kind.
        ones = replace(sizes, amounts=np.ones(len(firsts)), least=0, most=np.array(math.inf))
        return replace(self.of_rows(firsts), resources=(ones, *others, sizes))

    def title(self, cluster: int) -> str:
        """Name a cluster for a message."""
        return self.titles[cluster] if cluster < len(self.titles) else "a cluster"

    @property
    def min_size(self) -> int:
        return int(self.resources[SIZE].least)

    @property
    def n_listed(self) -> int | None:
        """If `max_weight` has a value for each cluster, this is how many it has."""
        return len(most) if (most := self.resources[LOAD].most).ndim else None

    @property
    def caps_contents(self) -> bool:
        """Whether a cluster can be too full. Rows at one place may then have to part."""
        capped = any(each.most.min() < math.inf for each in self.resources)
        return capped or self.balanced or bool(self.tolerances)

    @property
    def limits_contents(self) -> bool:
        """Whether a cluster can be too full or too empty."""
        return self.caps_contents or any(each.least > 0 for each in self.resources)

    @property
    def needs_solver(self) -> bool:
        """Whether a row may have to pass its nearest centre."""
        return self.limits_contents or self.locked is not None

    @property
    def evens_loads(self) -> bool:
        """Whether `balanced` is about weight. With equal weights it is about rows."""
        return self.balanced and not self.resources[LOAD].is_uniform

    @property
    def radius_option(self) -> str:
        """This names the radius in a message."""
        return f"{option('max_radius')} of {self.length(self.radius)}"

    def length(self, length: float) -> str:
        """Write a length for a message."""
        return number(float(f"{length:.7g}")) + self.unit

    def too_far(self, length: float) -> str:
        return f"a row lies {self.length(length)} from its centre, beyond the {self.radius_option}"

    def fewest_clusters(self) -> int:
        """Return a lower bound on k, whatever the radius. Refuse a row that fits no cluster."""
        for kind, each in enumerate(self.resources):
            if len(too_large := np.flatnonzero(each.amounts > each.capacity.max())):
                noun = "weight" if kind == LOAD else "amount"
                raise Impossible.because(
                    f"{each.most_name} is {each.figure(each.most.max())}, but the {noun} is up to "
                    f"{each.figure(each.amounts.max())} in {ROWS}, and a row can't be split.",
                    too_large,
                )
        return max(each.fewest_clusters() for each in self.resources)

    def most_clusters(self) -> int:
        """Return an upper bound on k."""
        floors = [int(each.amounts.sum() / each.floor) for each in self.resources if each.least]
        return min([len(self.resources[SIZE].amounts) + self.n_fixed, *floors])

    def check_possible(self, k: int) -> None:
        """Refuse a k that counting rules out. Of more than k values of `max_weight`, the largest count."""
        self.fewest_clusters()
        for each in self.resources:
            if reason := each.why_impossible(k, self.min_size):
                raise Impossible.because(reason)
        if k - self.n_fixed > (n := len(self.resources[SIZE].amounts)):
            raise Impossible.because(
                f"{clusters(k - self.n_fixed)} can't be made from {n:,} rows. Choose a smaller k."
            )
        for _, band in self._bands(k):
            (emptiest, fullest), mean = band.extremes(k), band.amounts.sum() / k
            if emptiest < band.floor or fullest > band.capacity:
                worst = emptiest if mean - emptiest > fullest - mean else fullest
                raise Impossible.because(
                    f"{option('balanced')} asks for {band.figure(band.least)} to {band.figure(band.most)} "
                    f"in each of {clusters(k)}, but whole rows leave one with {band.phrase(worst)} at best, "
                    f"which is {abs(worst / mean - 1):.2%} from the mean."
                )
        if self.n_listed in (None, k):
            self._check_together(k)

    def stated_bounds(self, k: int) -> Bounds:
        """Return the bounds that every result meets. Even loads have none, as their range isn't fixed."""
        amounts = np.array([each.amounts for each in self.resources])
        low, high = np.zeros((len(amounts), k)), np.full((len(amounts), k), np.inf)
        low[SIZE, self.n_fixed :], n = 1, amounts.shape[1]
        for kind, each in self.in_force(k):
            # Half of the room for rounding is kept back, since a solver adds in another order.
            least, most = each.least * (1 - SUM_ROUNDING / 2), each.most * (1 + SUM_ROUNDING / 2)
            if each.is_uniform and (amount := each.amounts[0]):
                kind, least, most = SIZE, np.ceil(each.floor / amount), np.floor(each.capacity / amount)
            low[kind], high[kind] = np.maximum(low[kind], least), np.minimum(high[kind], most)
        if self.balanced and not self.evens_loads:
            low[SIZE], high[SIZE] = np.maximum(low[SIZE], n // k), np.minimum(high[SIZE], math.ceil(n / k))
        binding = (high.min(axis=1) < amounts.sum(axis=1)) | (low.max(axis=1) > 0)
        binding[LOAD] |= self.evens_loads
        binding[SIZE] = low[SIZE].max() > 1 or high[SIZE].min() < n or not binding[LOAD:].any()
        return Bounds(amounts, low, high, tuple(np.flatnonzero(binding).tolist()))

    def broken(self, labels: Ints, k: int, lengths: Floats | None = None) -> str | None:
        """Say which limit these clusters break, and by how much. `lengths` lead to each row's centre."""
        if lengths is not None and lengths.max() > self.radius:
            return self.too_far(lengths.max())
        if self.locked is not None and ((self.locked >= 0) & (self.locked != labels)).any():
            return "a row isn't in the cluster that it is locked to"
        for _, each in self.in_force(k):
            if shortfall := each.broken(labels, k, self.title):
                return shortfall
        if self.balanced:
            name, each = (
                ("loads", self.resources[LOAD]) if self.evens_loads else ("sizes", self.resources[SIZE])
            )
            if np.ptp(held := each.totals(labels, k)) > each.amounts.max() * (1 + 1e-9):
                spread = f"{each.figure(held.min())} to {each.figure(held.max())}"
                return f"{name} run from {spread}, despite {option('balanced')}"
        return None

    def of_clusters(self, clusters: Ints) -> Self:
        """Return the limits of some of the clusters, where each has its own."""
        own = (replace(each, most=each.most[clusters]) if each.most.ndim else each for each in self.resources)
        return replace(self, resources=tuple(own))

    def utilization(self, labels: Ints, k: int) -> dict[str, Floats]:
        """The column with the share of its tightest capacity that each cluster uses, if there are any."""
        shares = [
            sums_by(labels + 1, each.amounts, k + 1)[1:] / np.where(each.most > 0, each.most, np.nan)
            for each in self.resources
            if each.most.min() < math.inf
        ]
        return {"utilization": np.max(shares, axis=0)} if shares else {}

    def in_force(self, k: int | None) -> list[tuple[int, Resource]]:
        """List each limit on a total with its kind. A tolerance is one more, once k is known."""
        return [*enumerate(self.resources), *(self._bands(k) if k else ())]

    def _bands(self, k: int) -> Iterator[tuple[int, Resource]]:
        for kind, tolerance in self.tolerances.items():
            each = self.resources[SIZE if kind == LOAD and self.resources[LOAD].is_uniform else kind]
            mean = each.amounts.sum() / k
            band = replace(
                each,
                least=(1 - tolerance) * mean,
                most=np.array((1 + tolerance) * mean),
                least_name=f"the least that {option('balanced')} allows",
                most_name=f"the most that {option('balanced')} allows",
            )
            yield kind, band

    def _check_together(self, k: int) -> None:
        """Refuse limits that could each be met alone, but whose bounds contradict each other."""
        amounts, low, high, _ = self.stated_bounds(k)
        if self.evens_loads:
            low[LOAD] = np.maximum(low[LOAD], amounts[LOAD].sum() / k - amounts[LOAD].max())
        for each, least, most in zip(self.resources, low, high, strict=True):
            worst, total = (least - most).argmax(), each.amounts.sum()
            if least[worst] > most[worst]:
                raise Impossible.because(
                    f"together they ask for {each.phrase(least[worst])} or more in a cluster that may have "
                    f"only {each.figure(most[worst])}."
                )
            if not least.sum() * (1 - SUM_ROUNDING) <= total <= most.sum() * (1 + SUM_ROUNDING):
                raise Impossible.because(
                    f"together they let {clusters(k)} hold from {each.figure(least.sum())} to "
                    f"{each.figure(most.sum())}, and the data has {each.phrase(total)}."
                )


def _read_balanced(method: Method) -> tuple[bool, dict[int, float]]:
    if isinstance(given := method.balanced, bool | np.bool_ | None):
        return bool(given), {}
    kinds = {name: kind for kind, name in enumerate(method.load_names(), start=LOAD + 1)}
    shares = {kinds[name]: share for name, share in method.measures().items()} or {LOAD: given}
    if not all(isinstance(share, Real) and 0 < float(share) < 1 for share in shares.values()):
        raise InputError(
            f"{option('balanced')} must be True, False, or a share above 0 and below 1, such as 0.05 for "
            f"loads within 5% of the mean, or such a share for each of some columns; got {given!r}.",
            keyword="balanced",
        )
    return False, {kind: float(share) for kind, share in shares.items()}


def _read_sizes(options: Mapping[str, Any], sample: Sample) -> Resource:
    least, most = options.get("min_size"), options.get("max_size")
    least = 0 if least is None else check_count(least, "min_size", least=0)
    most = np.array(math.inf if most is None else check_count(most, "max_size"), dtype=np.float64)
    ones = np.ones(len(sample.weights))
    return Resource(ones, least, most, 1.0, ("", " rows"), option("min_size"), option("max_size"))


def _read_loads(options: Mapping[str, Any], sample: Sample) -> Resource:
    least, given, unit = options.get("min_weight"), options.get("max_weight"), sample.weight_unit
    least = 0 if least is None else check_number(least, "min_weight")
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if isinstance(given, Collection) and not isinstance(given, str | Mapping | Set) and len(given):
        most = np.array([check_number(each, "max_weight") / unit for each in given])
    else:
        most = np.array(math.inf if given is None else check_number(given, "max_weight") / unit)
    names = option("min_weight"), option("max_weight")
    return Resource(sample.weights, least / unit, most, unit, ("a weight of ", ""), *names)


def _read_columns(method: Method, sample: Sample) -> Iterator[Resource]:
    capacities, names = method.capacities or {}, method.load_names()
    for column, amounts in zip(names, (sample.rows.loads or {}).values() if names else (), strict=True):
        unit, name = weight_unit(amounts), f"the limit on {column!r} in {option('capacities')}"
        with prefixed(f"For {column!r}"):
            most = check_number(capacities[column], "capacities") if column in capacities else math.inf
        yield Resource(
            in_unit(amounts, unit), 0, np.array(most / unit), unit, ("", f" of {column!r}"), name, name
        )
