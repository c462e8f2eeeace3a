"""What the folders of a KML file say about their placemarks: a name, and a time for those that have none."""

from itertools import takewhile
from xml.etree.ElementTree import Element

import pyarrow as pa

from geocluster.layers.readers.xml_layers.parsing import Batch, Container

TIME_TAGS = ("TimeStamp", "TimeSpan")


class Folders:
    """The folders met so far. A folder's name or time may follow its placemarks, so ask only at the end."""

    def __init__(self) -> None:
        self._names: dict[Container, str] = {}
        self._times: dict[Container, Element] = {}

    def add(self, batch: Batch) -> None:
        """Note the names and times in `batch`."""
        for folder, element in batch.details:
            if element.tag == "name" and folder.parent is not None:
                self._names.setdefault(folder, (element.text or "").strip())
            elif element.tag in TIME_TAGS:
                self._times.setdefault(folder, Element("")).append(element)

    def path(self, folder: Container | None) -> tuple[str, ...]:
        """The names of `folder` and those around it, outermost first."""
        if folder is None:
            return ()
        return (*self.path(folder.parent), *filter(None, [self._names.get(folder)]))

    def times(self, folder: Container | None) -> Element:
        """An element that holds the times of `folder`, or of the nearest one around it that has any."""
        if folder is None:
            return Element("")
        return self._times[folder] if folder in self._times else self.times(folder.parent)

    def columns(self, folders: list[Container]) -> dict[str, pa.Array]:
        """Each folder's name, and also its whole path if the outer folders add information."""
        paths = [self.path(each) for each in folders]
        if len(distinct := set(paths)) < 2:
            return {}
        columns = {"folder": [path[-1] if path else None for path in paths]}
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*distinct, strict=False))))
        outermost = {path[shared : shared + 1] for path in distinct}
        if min(len(outermost), len(set(columns["folder"]))) < len(distinct):
            columns["folder_path"] = ["/".join(path[shared:]) or None for path in paths]
        return {name: pa.array(values, pa.large_string()) for name, values in columns.items()}
