"""What a report says, and in what order."""

import re
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import numpy as np

from geocluster.keywords import LAYER_MARK
from geocluster.maps.labels import readable
from geocluster.results.cluster_map import is_drawable
from geocluster.results.display import count
from geocluster.results.report.cartography import Atlas
from geocluster.results.report.charts import comparisons, profiles_fit, special_sections
from geocluster.results.report.document import (
    ACCENT,
    Block,
    Code,
    Document,
    Heading,
    KeyFigures,
    Paragraph,
    Picture,
    Pictures,
    plain,
)
from geocluster.results.report.subject import Subject, capitalized, number, percent
from geocluster.results.report.tables import cluster_section, left_out_section
from geocluster.results.summary import findings, summarize

_MOST_SMALL_MAPS = 24
_MOST_LISTED_EARLY = 50  # A longer table goes last, so that it buries nothing.
_LONGEST_TEXT = 1_000


def gather(subject: Subject, options: dict[str, Any]) -> Document:
    """The whole report. `options` are those of a map, less any that are None."""
    title, subtitle = (plain(options.pop(name, ""), _LONGEST_TEXT // 3) for name in ("title", "subtitle"))
    credit, k = plain(options.pop("credit", ""), _LONGEST_TEXT), subject.outcome.n_clusters
    drawn = is_drawable(subject.rows) or options  # With no map, a map's options are refused.
    atlas = Atlas.of(subject, options | {"credit": credit}) if drawn else None
    colors = atlas.content.colors if atlas else [ACCENT] * k
    blocks: list[Block] = [_key_figures(subject), Paragraph(" ".join(_findings(subject)))]
    if atlas:
        blocks.append(Pictures([Picture(atlas.overview(), f"Map of {subject.counted(k)}")]))
    swatches, territories = (colors, atlas.territories) if atlas else (None, None)
    table = cluster_section(subject, swatches, territories, with_means=not profiles_fit(subject)) if k else []
    table, appendix = (table, []) if k <= _MOST_LISTED_EARLY else ([], table)
    blocks += table
    if k > 1:
        blocks += [Heading("How even and how compact"), Paragraph(" ".join(_ranges(subject)))]
        blocks.append(comparisons(subject, colors))
    if k:
        blocks += special_sections(subject, colors)
    if atlas and k > 1:
        blocks += _small_maps(subject, atlas)
    blocks += [*left_out_section(subject), *_provenance(subject, credit), *appendix]
    return Document(title or _title(subject), subtitle, blocks)


def _title(subject: Subject) -> str:
    """The name of the input's layer or file, and the job: "US cities: 8 territories"."""
    call, job = subject.outcome.call, subject.counted(subject.outcome.n_clusters)
    if call is None or call.source.startswith("<"):
        return job.capitalize()
    file, _, layer = call.source.partition(LAYER_MARK)
    name = layer or call.options.get("layer") or PurePath(file.removesuffix(".gz")).stem
    return capitalized(f"{plain(name, 80).replace('_', ' ')}: {job}")


def _key_figures(subject: Subject) -> KeyFigures:
    totals, k = subject.totals, subject.outcome.n_clusters
    values = {
        (subject.noun if k == 1 else subject.nouns).capitalize(): f"{k:,}",
        "Rows": f"{totals.n_rows:,}",
    }
    if subject.is_weighted:
        values[f"Total {plain(subject.load_name, 24)}"] = readable(subject.total_load)
    if spread := subject.spread:
        values[f"Mean {spread.noun}"] = spread.worded(
            np.average(np.nan_to_num(spread.mean), weights=totals.weights)
        )
    if n_outside := totals.n_rows - totals.sizes.sum():
        values["Rows left out"] = f"{n_outside:,}"
    return KeyFigures(values)


def _findings(subject: Subject) -> list[str]:
    outcome, totals = subject.outcome, subject.totals
    n_inside, clusters = int(totals.sizes.sum()), subject.counted(outcome.n_clusters)
    if not outcome.n_clusters:
        return [f"There are {clusters} among the {count(totals.n_rows, 'row')}."]
    if n_inside < totals.n_rows:
        which = f"Of the {totals.n_rows:,} rows, {n_inside:,} ({percent(n_inside / totals.n_rows)})"
    else:
        which = f"All {n_inside:,} rows" if n_inside > 1 else "The one row"
    verb = f"{'is' if n_inside == 1 else 'are'} {'served by' if subject.noun == 'site' else 'grouped into'}"
    apart = "" if outcome.by is None else f", with each value of {plain(outcome.by, 40)} taken on its own"
    sentences = [f"{which} {verb} {clusters}{apart}."]
    if n_existing := outcome.is_existing.sum():
        sentences.append(f"These include {count(n_existing, f'existing {subject.center_noun}')}.")
    words = {"cluster": subject.noun, "clusters": subject.nouns, "Clusters": subject.nouns.capitalize()}
    words["Loads"] = "Their " if outcome.by is None else "In each group, their "
    words["Loads"] += f"totals of {subject.load_name}" if subject.is_weighted else "sizes"
    for sentence in findings(summarize(subject), subject):
        sentences.append(re.sub(r"\w+", lambda word: words.get(word[0], word[0]), sentence))
    if outcome.n_clusters > 1 and totals.weights.any() and not outcome.method.balanced:
        first = totals.weights.argmax()
        measure = f"total {subject.load_name}" if subject.is_weighted else "rows"
        share = percent(totals.weights[first] / subject.total_load)
        sentences.append(f"The largest is {subject.title(first)}, with {share} of the {measure}.")
    if spread := subject.spread:
        farthest = spread.worded(np.nanmax(spread.farthest))
        if outcome.method.goal != "farthest":  # With that goal, it was said above.
            sentences.append(f"The farthest row is {farthest} from its {subject.center_noun}.")
        if spread.noun == "trip" and not spread.unit:
            sentences.append("Trips are in the unit of the table of costs.")
    return sentences


def _ranges(subject: Subject) -> list[str]:
    """Sentences on the least and the most of the loads and of the distances."""

    def extremes(values: np.ndarray, worded: Any) -> str:
        least, most = np.nanargmin(values), np.nanargmax(values)
        if values[least] == values[most]:
            return f"is {worded(values[least])} in each"
        ends = (f"{worded(values[at])} in {subject.title(at)}" for at in (least, most))
        return "runs from {} to {}".format(*ends)

    loads = subject.totals.weights
    measure = f"total {subject.load_name}" if subject.is_weighted else "number of rows"
    mean = f", with a mean of {number(loads.mean())}" * bool(np.ptp(loads))
    sentences = [f"The {measure} {extremes(loads, number)}{mean}."]
    if spread := subject.spread:
        sentences.append(
            f"The mean {spread.noun} to the {subject.center_noun} {extremes(spread.mean, spread.worded)}."
        )
        sentences += [f"These means are weighted by {subject.load_name}."] * subject.is_weighted
    return sentences


def _small_maps(subject: Subject, atlas: Atlas) -> list[Block]:
    scene, totals, pictures = atlas.content.scene, subject.totals, []
    labels = scene.labels[scene.located]
    for cluster in subject.heaviest(_MOST_SMALL_MAPS):
        if len(members := scene.located[labels == cluster]):
            facts = [count(totals.sizes[cluster], "row")]
            facts += [f"{subject.load_name} {readable(totals.weights[cluster])}"] * subject.is_weighted
            figure, color = atlas.close_up(cluster, members), atlas.content.colors[cluster]
            pictures.append(Picture(figure, subject.title(cluster), color, " · ".join(facts)))
    note = f"These are {subject.selection(_MOST_SMALL_MAPS)}. " * (len(totals.sizes) > _MOST_SMALL_MAPS)
    note = " ".join([f"{note}Each map has its own scale.", *atlas.content.credits("")])
    return [Heading(f"Each {subject.noun}"), Paragraph(note, is_note=True), Pictures(pictures, per_row=3)]


def _provenance(subject: Subject, credit: str) -> list[Block]:
    call, program = subject.outcome.call, f"geocluster {version('geocluster')}"
    blocks: list[Block] = [Heading("How this was made")]
    if call is None:
        blocks.append(Paragraph(f"This report was made by {program}, from a saved layer of clusters."))
    else:
        blocks += [
            Paragraph(f"The clusters were made by {program}, with this call:"),
            Code(plain(call, 4_000)),
        ]
    return blocks + [Paragraph(credit, is_note=True)] * bool(credit)
