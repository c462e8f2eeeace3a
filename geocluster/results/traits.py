"""What sets each cluster of a fit with attributes apart, in numbers and in words."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.attributes.scores import Number
from geocluster.notices import notice
from geocluster.results.display import count
from geocluster.results.outcome import Outcome
from geocluster.words import Words, capitalized

# These are standard deviations from the mean of all the rows.
_NOTABLE, _STRIKING, _OUTLYING = 0.4, 1.5, 3.0
_FEW_ROWS, _FEW_SHARE = 3, 0.02
_AGES = ("age", "mean age", "median age", "average age")


class Trait(NamedTuple):
    """A numeric attribute, or one value of a category. Each array has an entry for each cluster."""

    attribute: str
    value: Any  # It is None for a number.
    scores: Floats  # These are mean z-scores, on the scale that was fitted.
    means: Floats  # These are in the column's own units, or are the shares that have the value.
    usual: Floats  # This is what a z-score of 0 stands for in the cluster's group.

    def title(self, words: Words) -> str:
        name = words.column(self.attribute)
        return name if self.value is None else f"{name}: {_spelled(self.value)}"

    def phrase(self, cluster: int, words: Words) -> str:
        """The trait of one cluster, as in "high income", "older" or "mostly rural"."""
        name, score = words.column(self.attribute), self.scores[cluster]
        if self.value is not None:
            text = _spelled(self.value)
            speaks_for_itself = (
                len(text) > 3 and text[0].isalpha() and text.casefold() not in ("true", "false")
            )
            return f"mostly {text}" if speaks_for_itself else self.title(words)
        if name.casefold() in _AGES:
            return "much " * bool(abs(score) >= _STRIKING) + ("older" if score > 0 else "younger")
        return f"{'very ' * bool(abs(score) >= _STRIKING)}{'high' if score > 0 else 'low'} {name}"


def _spelled(value: Any) -> str:
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


def find_traits(outcome: Outcome) -> list[Trait]:
    """The traits of all the groups. One that doesn't vary in a group is NaN there."""
    tables: dict[tuple[str, Any], Floats] = {}
    for group, part in enumerate(outcome.parts):
        if (profiles := part.fit.profiles) is None:
            continue
        means, found = profiles.means, dict[tuple[str, Any], Any]()
        for each, scores in zip(
            profiles.scaler.attributes, profiles.scaler.split(profiles.mean_scores), strict=True
        ):
            if not isinstance(each, Number):
                for value, share, own in zip(each.values, each.shares, scores, strict=False):
                    # The factor makes a yes-or-no score like the same column of ones and zeros.
                    found[each.name, value] = np.sqrt(2) * own, share + each.deviation * own, share
            elif len(scores):
                found[each.name, None] = scores[0], means[each.name], each.decode(np.zeros((1, 1)))[each.name]
        for key, arrays in found.items():
            table = tables.setdefault(key, np.full((3, outcome.n_clusters), np.nan))
            table[:, outcome.groups == group] = np.broadcast_arrays(*arrays)
    return [Trait(*key, *table) for key, table in tables.items()]


def most_telling(traits: list[Trait], most: int) -> list[Trait]:
    """Up to `most` traits that differ most between clusters, in their own order."""
    spreads = np.array([np.abs(np.nan_to_num(each.scores)).max(initial=0) for each in traits])
    return [traits[at] for at in np.sort(np.argsort(-spreads, kind="stable")[:most])]


def notable(traits: list[Trait], cluster: int) -> list[Trait]:
    """The traits that set a cluster apart, strongest first. A category's value must be that of most of it."""
    found = [
        each
        for each in traits
        if abs(each.scores[cluster]) >= _NOTABLE
        and (each.value is None or (each.scores[cluster] > 0 and each.means[cluster] > 0.5))
    ]
    return sorted(found, key=lambda each: -abs(each.scores[cluster]))


def descriptions(outcome: Outcome, words: Words) -> list[str]:
    """A name for each cluster from its two strongest traits, or three where another has the same two."""
    traits = find_traits(outcome)
    phrases = [[each.phrase(at, words) for each in notable(traits, at)] for at in range(outcome.n_clusters)]
    counts = Counter(frozenset(each[:2]) for each in phrases)
    kept = [each[: 2 + (counts[frozenset(each[:2])] > 1)] for each in phrases]
    return [capitalized(", ".join(each)) or "Near average" for each in kept]


def outlying(outcome: Outcome) -> dict[int, Trait]:
    """The clusters that are only a few rows with extreme values, and the trait in which each is extreme."""
    traits = [each for each in find_traits(outcome) if each.value is None]
    if not traits:
        return {}
    sizes: Ints = np.bincount(outcome.labels + 1, minlength=outcome.n_clusters + 1)[1:]
    n_rows, k = np.bincount(outcome.groups, sizes)[outcome.groups], np.take(outcome.counts, outcome.groups)
    is_few = (sizes <= np.maximum(_FEW_ROWS, _FEW_SHARE * n_rows)) & (sizes < n_rows / k / 4)
    strongest = {at: notable(traits, at)[:1] for at in np.flatnonzero(is_few).tolist()}
    return {at: own[0] for at, own in strongest.items() if own and abs(own[0].scores[at]) >= _OUTLYING}


def notice_outliers(outcome: Outcome) -> None:
    """Say which clusters were spent on a few outliers, and how to prevent that."""
    if found := outlying(outcome):
        listed = "; ".join(
            f"cluster {outcome.cluster_numbers[at]} is {count((outcome.labels == at).sum(), 'row')} with "
            f"extreme {trait.attribute!r}"
            for at, trait in [*found.items()][:5]
        )
        scales = "'rank'" if outcome.method.options().get("scale") == "log" else "'rank' or 'log'"
        notice(
            f"A few outliers have a cluster to themselves: {listed}{'; ...' * (len(found) > 5)}. "
            f"To make them count for less, set {option('scale')} to {scales}."
        )
