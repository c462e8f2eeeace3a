"""Fit a method for several k, and recommend one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.estimator import Fit, estimate
from geocluster.algorithms.partition import too_few_places
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.scores.natural import (
    MOST_K,
    USUAL_MOST_K,
    Sign,
    Structure,
    find_bends,
    find_structure,
    noise_silhouette,
    sharpest_first,
)
from geocluster.algorithms.scores.silhouette import draw_sample, silhouettes
from geocluster.algorithms.seeding import make_rng
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.neighbours.places import merge_places
from geocluster.methods.base import Method
from geocluster.methods.centers import Iterative
from geocluster.notices import notice, progress_bar, without_repeats
from geocluster.options import check_count
from geocluster.threads import use_threads

_MOST_KS = 1000
_STEP = 5  # Above 20, the default range has every fifth k up to the largest natural one.
_QUICK_SILHOUETTE_ROWS = 3000
_QUICK_FITTED_ROWS = 60_000  # With no natural k, k="auto" tries as many fits as have this many rows in all.


@dataclass(frozen=True, eq=False)
class KChoice:
    """How well each k does."""

    ks: Ints  # These could be fitted, and are in rising order.
    objectives: Floats  # Each is a fit's `inertia_`, or NaN for a method that has none.
    silhouettes: Floats  # Each is the weighted mean for one k, or NaN for one cluster.
    clear: bool  # The data has natural clusters.
    elbow: int | None  # The objective bends most here, if it bends more than it does for noise.
    best: int
    reason: str
    sample_size: int | None  # The silhouettes are from this many rows, if not from all.
    silhouette_values: Floats  # At the best k, each of those rows with weight and a cluster has one.
    silhouette_labels: Ints  # This is the cluster of each of those values.


def compare_k(method: Method, sample: Sample, ks: Iterable[int] | None = None) -> KChoice:
    """Fit `method` for each of `ks`, and recommend one. By default they reach past every natural k.

    A k that the data or the limits rule out is skipped, with a notice. Silhouettes are sampled as in
    `silhouette_score`, from the same rows for every k.
    """
    wanted = None if ks is None else _read_ks(ks)
    with use_threads(method.n_jobs):
        comparison = _Comparison(method, sample)
        ks = comparison.default_ks() if wanted is None else comparison.possible_ks(wanted)
        return comparison.judge(comparison.fit_each(ks), sample.space.all_pairs_rows)


def fit_best_k(method: Method, sample: Sample) -> tuple[KChoice, Fit]:
    """Choose k as `compare_k` does by default, but fit only the likely ones. Return the winner's fit too."""
    with use_threads(method.n_jobs):
        comparison = _Comparison(method, sample)
        fits = dict(comparison.fit_each(comparison.likely_ks()))
        choice = comparison.judge(fits.items(), min(sample.space.all_pairs_rows, _QUICK_SILHOUETTE_ROWS))
    return choice, fits[choice.best]


def _read_ks(ks: Iterable[int]) -> list[int]:
    if isinstance(ks, str) or not isinstance(ks, Iterable):
        raise InputError(f"Give the values of k to compare, such as range(2, 21); got {ks!r}.")
    if len(listed := list(islice(ks, _MOST_KS + 1))) > _MOST_KS:
        raise InputError(
            f"At most {_MOST_KS:,} values of k can be compared. Take steps, as in --range 10:5000:10."
        )
    wanted = sorted({check_count(k, "n_clusters") for k in listed})
    if max(wanted, default=0) < 2:
        raise InputError("The values of k to compare must include one of 2 or more.")
    return wanted


class _Comparison:
    """A method, its sample, and the structure that the sample has whatever the method."""

    def __init__(self, method: Method, sample: Sample) -> None:
        if method.chooses_sites:
            raise InputError(
                "More sites are always better, so give k. The result's gains say what more would add."
            )
        if method.table == "similarities":
            raise InputError("Silhouettes need distances, and this matrix holds similarities.")
        self.method, self.sample, self.n_fixed = method, sample, sample.fixed.shape[1]
        self.n_rows = int(np.count_nonzero(sample.weights))
        self.structure = find_structure(sample.space, sample.points, sample.weights, self._rng())
        # Limits, fixed centres or borders may keep a fit from the natural clusters, even at their own k.
        self.is_free = not (method.limits() or self.n_fixed) and (
            isinstance(method, Iterative) or not method.power
        )

    def default_ks(self) -> list[int]:
        """The usual k, then steps up to each natural one and all that are close to it."""
        levels, n_fixed = self.structure.levels, self.n_fixed
        ks = {*range(USUAL_MOST_K + n_fixed + 1), *range(0, max(levels, default=0), _STEP)}
        ks.update(k for level in levels for k in range(level - 2, level + n_fixed + 3))
        n_places = self._count_places()
        # A cluster for each place says nothing, unless every place has many rows.
        if possible := sorted(k for k in ks if max(2, n_fixed) <= k < n_places + (k in levels)):
            return possible
        raise InputError("There are too few distinct places to choose k from. Give k as a number.")

    def possible_ks(self, wanted: list[int]) -> list[int]:
        """Those of `wanted` that the data has enough places for."""
        n_places = self._count_places()
        if (least := next(k for k in wanted if k > 1)) > n_places:
            raise too_few_places(least, n_places)
        if wanted[-1] > n_places:
            notice(f"Skipped k above {n_places:,}: the data has only that many distinct places with weight.")
        return [k for k in wanted if k <= n_places]

    def likely_ks(self) -> list[int]:
        """Those of the default k that might be the best."""
        likely = self.structure.levels or self.structure.ranking[: max(1, _QUICK_FITTED_ROWS // self.n_rows)]
        return sorted(likely) if likely and self.is_free else self.default_ks()

    def fit_each(self, ks: list[int]) -> Iterator[tuple[int, Fit]]:
        """Each k that can be fitted, and its fit."""
        refusals = {}
        with progress_bar("Choosing k", len(ks), "fit") as bar, without_repeats():
            for k in ks:
                sample = replace(self.sample, points=self.sample.points.copy())
                try:
                    with share_budget(1 / len(ks), self.n_rows):
                        fit = estimate(self.method.with_options(n_clusters=k), sample)
                except InputError as error:
                    refusals[k] = error
                else:
                    yield k, fit
                bar.update()
        if refusals:
            first, refusal = next(iter(refusals.items()))
            if all(k == 1 or k in refusals for k in ks):
                raise refusal
            notice(f"Skipped k = {', '.join(map(str, refusals))}. For k = {first}: {refusal}")

    def judge(self, fits: Iterable[tuple[int, Fit]], most_rows: float) -> KChoice:
        """Recommend the natural k with the highest mean silhouette or, if there is none, any k with it."""
        sample, structure = self.sample, self.structure
        rows, weights = draw_sample(sample.weights, most_rows, self._rng())
        scores = [(k, fit.descent.objective if fit.descent else np.nan, fit.labels[rows]) for k, fit in fits]
        ks, objectives, labelings = (np.array(column) for column in zip(*scores, strict=True))
        values = silhouettes(sample.space, sample.points[:, rows], weights, list(labelings))
        judged = np.where(np.isnan(values), 0, weights).sum(axis=1)
        means = np.nansum(values * weights, axis=1) / np.where(judged > 0, judged, np.nan)

        bends = sharpest_first(find_bends(ks, objectives))
        # Past the scan's limit only the fits can show a bend. They are noisier, so silhouettes must agree.
        if beyond := [k for k in bends if k > MOST_K and means[ks == k][0] > noise_silhouette(k, len(rows))]:
            coarser = structure.levels if structure.evidence is Sign.BEND else []
            structure = replace(structure, evidence=Sign.BEND, levels=beyond + coarser)
        # A natural k stays eligible even if the sample of rows misses all but one of its clusters.
        eligible = np.isin(ks, structure.levels if self.is_free else [])
        if not (eligible := eligible if eligible.any() else judged > 0).any():
            raise InputError("No k gave two clusters among the rows compared, so there are no silhouettes.")
        best = int(np.where(eligible, np.nan_to_num(means, nan=-1), -np.inf).argmax())
        # The scan sees bends that the table can't: at its ends, and between its steps.
        if structure.evidence is Sign.BEND and not np.isnan(objectives).all():
            bends = [k for k in structure.levels if k in ks and (self.is_free or k == ks[best])] + bends
        elbow = bends[0] if bends and structure.evidence else None
        sample_size = len(rows) if len(rows) < self.n_rows else None
        kept = ~np.isnan(values[best])
        return KChoice(
            ks=ks,
            objectives=objectives,
            silhouettes=means,
            clear=structure.evidence is not None,
            elbow=elbow,
            best=int(ks[best]),
            reason=_explain(structure, ks, means, best, elbow, sample_size),
            sample_size=sample_size,
            silhouette_values=values[best, kept],
            silhouette_labels=labelings[best, kept],
        )

    def _count_places(self) -> int:
        """How many distinct places have weight."""
        return len(merge_places(self.sample.space, self.sample.points, self.sample.weights)[0])

    def _rng(self) -> np.random.Generator:
        return make_rng(self.method.with_options().options().get("random_state", 0))


def _explain(
    structure: Structure, ks: Ints, means: Floats, index: int, elbow: int | None, sample_size: int | None
) -> str:
    best, highest, levels = ks[index], ks[np.nan_to_num(means, nan=-1).argmax()], sorted(structure.levels)
    sampled = "" if sample_size is None else f", on a sample of {sample_size:,} rows"
    score = f"{means[index]:.2f}{sampled}"
    if structure.evidence is None:
        looked = f"no k up to {structure.most_k} stands out" if structure.most_k > 1 else "it has few places"
        return (
            f"The data has no natural clusters: {looked}, so choose k by what the job needs. "
            f"k = {best} does as well as any, with a mean silhouette of {score}."
        )
    counts = " or ".join(map(str, levels))
    sentences = [f"The data has {counts} natural clusters{', one set within another' * (len(levels) > 1)}."]
    if structure.evidence is Sign.SILHOUETTE:
        counts = str(structure.levels[0])
        sentences = ["The data has natural clusters, but their number is not sharply marked."]
        if levels[-1] == structure.most_k:
            sentences.append(f"There may be more than {structure.most_k}, where the search for them ends.")
    if structure.evidence is Sign.GAPS:
        sentences.append(
            "Gaps part them, and only the spectral and density methods follow gaps of any shape."
        )
    if len(ks) > 1 and best == highest:
        sentences.append(f"k = {best} has the highest mean silhouette ({score}).")
    elif not np.isnan(means[index]):
        sentences.append(f"k = {best} has a mean silhouette of {score}.")
        sentences += [f"k = {highest} scores higher, but is not a natural k."] * int(best != highest)
    if elbow is not None:
        sentences.append("The elbow agrees." if elbow == best else f"The elbow is at k = {elbow}.")
    if not np.isin(levels, ks).any():
        sentences.append(f"k = {counts} was not among those compared.")
    return " ".join(sentences)
