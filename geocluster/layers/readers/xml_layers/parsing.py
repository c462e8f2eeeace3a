"""Parse the XML of KML and GPX a batch of features at a time, following no link and no outside entity."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.errors import InputError, option
from geocluster.layers.column import nested_too_deeply
from geocluster.layers.readers.decoding import read_text

_BYTES_PER_BATCH = 1 << 18


@dataclass(frozen=True)
class Grammar:
    """The tags that a document can start with, and those of the containers and features in each container."""

    roots: tuple[str, ...]
    members: Mapping[str, Collection[str]]


@dataclass(eq=False)
class Container:
    """An element that holds features, such as a folder. `number` counts its siblings of the same tag."""

    tag: str
    parent: "Container | None" = None
    number: int = 0
    counts: Counter[str] = field(default_factory=Counter)


@dataclass
class Batch:
    """What a stretch of the document adds. Prefixes are taken off every tag.

    `owners` gives each feature's container, and `details` are the containers' other children. A tag
    that isn't among `tags` is nowhere in the batch.
    """

    containers: list[Container] = field(default_factory=list)
    features: list[Element] = field(default_factory=list)
    owners: list[Container] = field(default_factory=list)
    details: list[tuple[Container, Element]] = field(default_factory=list)
    everything: Element = field(default_factory=lambda: Element(""))  # This holds features and details.
    tags: set[str] = field(default_factory=set)


def in_batches(data: bytes, grammar: Grammar, encoding: str | None, file_name: str) -> Iterator[Batch]:
    """The document's elements, each as soon as it is whole. The tree doesn't keep them."""
    # ElementTree's own parser refuses a prefix that was never declared, and ArcGIS writes those.
    names: dict[str, str] = {}  # The parser lists each tag and attribute here.
    builder, parser = TreeBuilder(), expat.ParserCreate(intern=names)
    top = builder.start("", {})
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.ExternalEntityRefHandler = parser.SkippedEntityHandler = _refuse_entity
    document = data.lstrip() if encoding is None else read_text(data, encoding, file_name)
    unfinished: dict[Element, Container] = {}

    def collect(element: Element, parent: Container | None, depth: int, is_open: bool) -> None:
        """Move the finished children of a container to the batch. Only the last can be unfinished."""
        if depth > MAX_NESTING:
            raise nested_too_deeply()
        if (container := unfinished.pop(element, None)) is None:
            batch.containers.append(container := _opened(_without_prefix(element.tag), parent))
        children, members = element[:], grammar.members[container.tag]
        last = children[-1] if is_open and children else None
        if is_open:
            unfinished[element] = container
            del element[:-1]
        for child in children:
            tag = child.tag if child.tag in members else _without_prefix(child.tag)
            if tag in members and tag in grammar.members:
                collect(child, container, depth + 1, child is last)
            elif child is not last:
                batch.everything.append(child)
                if tag in members:
                    batch.features.append(child)
                    batch.owners.append(container)
                else:
                    batch.details.append((container, child))

    for start in range(0, len(document) or 1, _BYTES_PER_BATCH):
        is_last = start + _BYTES_PER_BATCH >= len(document)
        try:
            parser.Parse(document[start : start + _BYTES_PER_BATCH], is_last)
        except expat.ExpatError as error:
            raise ValueError(error) from error
        except (LookupError, ValueError):
            raise InputError(
                f"{file_name} is in an encoding that must be named with {option('encoding')}."
            ) from None
        for root in top:
            if (tag := _without_prefix(root.tag)) not in grammar.roots:
                raise InputError(
                    f"{file_name} isn't {grammar.roots[0].upper()}: it starts with <{tag[:40]}>."
                )
            batch = Batch()
            collect(root, None, 0, not is_last)
            batch.tags = _take_off_prefixes(batch.everything, names)
            yield batch
            vars(batch).clear()  # The next batch reuses this one's memory, while it is in the CPU's cache.


def _opened(tag: str, parent: Container | None) -> Container:
    if parent is None:
        return Container(tag)
    parent.counts[tag] += 1
    return Container(tag, parent, parent.counts[tag] - 1)


def _take_off_prefixes(root: Element, names: Iterable[str | None]) -> set[str]:
    """Rename the elements under `root`, and return the `names` as they now are."""
    plain = {name: _without_prefix(name) for name in names if name}
    if any(":" in name and not name.startswith(("xmlns:", "xsi:schemaLocation")) for name in plain):
        for element in root.iter():
            element.tag = plain.get(element.tag, "")
    return set(plain.values())


def _without_prefix(tag: str) -> str:
    return tag.rpartition(":")[2]


def _refuse_entity(*_: object) -> NoReturn:
    raise expat.ExpatError("it uses an entity from outside the file")
