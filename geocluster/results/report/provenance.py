"""The section on how the result was made: its rules in words, and then the call."""

from importlib.metadata import version

from geocluster.results.report.document import Block, Code, Heading, Paragraph, plain
from geocluster.results.report.subject import Subject, listed, number

_SCALES = {
    "zscore": "each was put on a common scale, of standard deviations from its average",
    "rank": "each was replaced by its rank, from lowest to highest",
    "log": "each was compared by ratios (as a logarithm), and put on a common scale",
}


def provenance(subject: Subject) -> list[Block]:
    """The limits and the preparing of attributes, the program and the call."""
    call, words = subject.outcome.call, subject.words
    sentences = (
        [f"Each {words.cluster.one} had to have {listed(rules)}."] if (rules := _rules(subject)) else []
    )
    sentences += _preparation(subject)
    made = "This report was made by" if call is None else "The work was done by"
    source = "from a saved layer." if call is None else "and an analyst can repeat it with this call:"
    sentences.append(f"{made} geocluster {version('geocluster')}, {source}")
    blocks: list[Block] = [Heading("How this was made"), Paragraph(" ".join(sentences))]
    blocks += [Code(plain(call, 4_000))] if call else []
    return blocks + [Paragraph(credit, is_note=True) for credit in [subject.drawing.get("credit")] if credit]


def _rules(subject: Subject) -> list[str]:
    words, method, rules = subject.words, subject.outcome.method, []
    for kind, unit in (("size", words.row.many), ("weight", subject.load_name)):
        for end, bound in (("min", "at least"), ("max", "at most")):
            if isinstance(value := subject.given(f"{end}_{kind}"), int | float):
                rules.append(f"{bound} {number(value)} {unit}")
            elif isinstance(value, str) and not value.startswith("<"):
                rules.append(f"no more {unit} than its {words.column(value)}")
    rules += [
        f"at most {number(most)} {words.column(name)}" for name, most in (method.capacities or {}).items()
    ]
    if subject.given("max_radius") is not None:
        rules.append(f"all its {words.row.many} within {subject.reach('max_radius')}")
    return rules


def _preparation(subject: Subject) -> list[str]:
    if not subject.outcome.method.attribute_names():
        return []
    scale, rows = subject.given("scale") or "zscore", subject.words.row.many
    gaps = f"Gaps were filled with the average of the neighbouring {rows}."
    return [f"So that each measure counts alike, {_SCALES[scale]}."] + [gaps] * (
        subject.given("missing") == "neighbours"
    )
