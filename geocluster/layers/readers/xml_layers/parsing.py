"""Parse the XML of KML and GPX a batch of features at a time, following no link and no outside entity.

The tree of a whole file would take many times the memory of its columns.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.errors import InputError, option
from geocluster.layers.column import nested_too_deeply
from geocluster.layers.readers.decoding import read_text

_BYTES_PER_BATCH = 1 << 17


@dataclass(eq=False)
class Container:
    """An element that holds features, such as a folder. `number` counts its earlier siblings of that tag."""

    tag: str
    parent: "Container | None"
    number: int
    details: Element = field(default_factory=lambda: Element(""))  # Its other children, such as its name.


class FeatureStream:
    """A document's features, with no prefixes on their tags.

    It may start with any of `roots`, and `members` has the tags of each container's containers and features.
    A container's details may follow its features, so they are complete only at the end.
    """

    def __init__(self, roots: tuple[str, ...], members: Mapping[str, Collection[str]]) -> None:
        self.containers: list[Container] = []
        self.names: dict[str, str] = {}  # The parser lists each tag and attribute here, and looks them up.
        self._roots, self._members = roots, members
        self._unfinished: dict[Element, Container] = {}
        self._counts: Counter[tuple[Container | None, str]] = Counter()

    def batches(
        self, data: bytes, encoding: str | None, file_name: str
    ) -> Iterator[dict[Element, Container]]:
        """The features that each stretch of the document completes, with their containers."""
        # ElementTree's own parser refuses a prefix that was never declared, and ArcGIS writes those.
        builder, parser = TreeBuilder(), expat.ParserCreate(intern=self.names)
        top = builder.start("", {})
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
        parser.CharacterDataHandler = builder.data
        parser.ExternalEntityRefHandler = parser.SkippedEntityHandler = _refuse_entity
        document = data.lstrip() if encoding is None else read_text(data, encoding, file_name)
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
            self._take_off_prefixes(top)
            for root in top:
                if root.tag not in self._roots:
                    raise InputError(
                        f"{file_name} isn't {self._roots[0].upper()}: it starts with <{root.tag[:40]}>."
                    )
                batch: dict[Element, Container] = {}
                self._collect(batch, root, None, 0, not is_last)
                yield batch
                batch.clear()  # The next batch then reuses this memory while it is in the CPU's cache.

    def _take_off_prefixes(self, tree: Element) -> None:
        """Rename the elements with a prefix that is new. From then on the parser gives their plain names."""
        prefixed = [
            name for name, given in self.names.items() if re.match(r"(?!xmlns:|xsi:).*:", given or "")
        ]
        if prefixed:
            self.names.update({name: name.rpartition(":")[2] for name in prefixed})
            for element in tree.iter():
                element.tag = self.names.get(element.tag, element.tag)

    def _collect(
        self,
        batch: dict[Element, Container],
        element: Element,
        parent: Container | None,
        depth: int,
        is_open: bool,
    ) -> None:
        """Move a container's finished children out of the tree. If it is open, the last may be unfinished."""
        if depth > MAX_NESTING:
            raise nested_too_deeply()
        if (container := self._unfinished.pop(element, None)) is None:
            self.containers.append(
                container := Container(element.tag, parent, self._counts[parent, element.tag])
            )
            self._counts[parent, element.tag] += 1
        children, members = element[:], self._members[element.tag]
        last = children[-1] if is_open and children else None
        if is_open:
            self._unfinished[element] = container
            del element[:-1]
        for child in children:
            if child.tag in members and child.tag in self._members:
                self._collect(batch, child, container, depth + 1, child is last)
            elif child is not last and child.tag in members:
                batch[child] = container
            elif child is not last:
                container.details.append(child)


def _refuse_entity(*_: object) -> NoReturn:
    raise expat.ExpatError("it uses an entity from outside the file")
