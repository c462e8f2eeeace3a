"""Hand QGIS's layers to the command line as files, and add its files to the project."""

from __future__ import annotations

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from qgis import core

ROWS = "clusters"  # This is the layer of a bundle that holds the rows.

_RECORD = "gpkgext_geocluster"
_EXTRACTS = (".pbf", ".osm", ".osm.gz", ".osm.bz2")


def layer_of(algorithm: Any, name: str, values: dict[str, Any], context: Any) -> Any:
    """The layer that was given for a parameter, or None."""
    value = values.get(name)
    if isinstance(value, core.QgsProcessingFeatureSourceDefinition):
        value = value.source
    return algorithm.parameterAsVectorLayer({name: value}, name, context)


def source_of(layer: Any) -> tuple[Path | None, str | None]:
    """The file that a layer is in, if it is in one, and its name there."""
    parts = core.QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = Path(parts.get("path") or "")
    return path if path.is_file() else None, parts.get("layerName")


def as_file(
    algorithm: Any,
    described: dict[str, Any],
    values: dict[str, Any],
    context: Any,
    feedback: Any,
    folder: Path,
) -> str:
    """A file with just the features that QGIS would give any tool, with their unsaved edits."""
    name, value = described["name"], values.get(described["name"])
    layer = layer_of(algorithm, name, values, context)
    if layer is None:  # It may be nothing, a word, or a file that only geocluster reads.
        return algorithm.parameterAsString(values, name, context)
    path, name_in_file = source_of(layer)
    if path and path.name.lower().endswith(_EXTRACTS) and name != "INPUT":
        return str(path)
    is_open = context.project() and context.project().mapLayer(layer.id())
    if isinstance(value, str) and Path(value) == path and not (is_open or layer.isSpatial()):
        return value  # geocluster reads more kinds of table than QGIS does.
    folder.mkdir()
    # A report takes its title from the file's name.
    target = folder / (re.sub(r"[^\w -]+", "_", path.stem if path else layer.name())[:60] + ".gpkg")
    is_bundle = (
        described["takes_bundle"] and path and name_in_file in (None, ROWS) and _copy_bundle(path, target)
    )
    request = core.QgsFeatureRequest()
    request.setFeedback(feedback)
    if getattr(value, "selectedFeaturesOnly", False):  # A selection has no order of its own.
        request.addOrderBy("$id < 0").addOrderBy("abs($id)")
    _write(algorithm.parameterAsSource(values, name, context), request, target, bool(is_bundle), context)
    return str(target)


def _copy_bundle(path: Path, target: Path) -> bool:
    """Copy a bundle, whose record says what its clusters are. It is False for any other file."""
    if path.suffix.lower() != ".gpkg":
        return False
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as bundle:
        bundle.execute(f"SELECT 1 FROM {_RECORD}").close()
        with closing(sqlite3.connect(target)) as copy:
            bundle.backup(copy)
        return True
    return False


def _write(source: Any, request: Any, target: Path, is_bundle: bool, context: Any) -> None:
    # A GeoPackage would take a column called fid for its ids, though edits may have left repeats in it.
    taken = " ".join(source.fields().names()).lower().split()
    fid, geometry = (
        next(name for name in names if name not in taken)
        for names in (("fid", "ogc_fid", "_rowid_"), ("geom", "geometry", "geocluster_geom"))
    )
    options = core.QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.fileEncoding, options.layerName = (
        "GPKG",
        "UTF-8",
        ROWS if is_bundle else "rows",
    )
    options.layerOptions = [f"FID={fid}", f"GEOMETRY_NAME={geometry}", "SPATIAL_INDEX=NO"]
    if is_bundle:
        options.actionOnExistingFile = core.QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
    writer = core.QgsVectorFileWriter.create(
        str(target),
        source.fields(),
        source.wkbType(),
        source.sourceCrs(),
        context.transformContext(),
        options,
    )
    # geocluster mends invalid shapes itself.
    features = source.getFeatures(
        request, core.QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    )
    if writer.hasError() or not writer.addFeatures(features):
        raise core.QgsProcessingException(f"Can't read {source.sourceName()}: {writer.errorMessage()}")
    del writer  # This closes the file.


def bundle_layers(path: str) -> dict[str, str]:
    """Where each layer of a bundle is, by its name."""
    with closing(sqlite3.connect(path)) as bundle:
        names = bundle.execute("SELECT table_name FROM gpkg_contents").fetchall()
    return {name: f"{path}|layername={name}" for (name,) in names}


def show_bundle(path: str, title: str, context: Any) -> None:
    """If the bundle is to be opened, open its rows and its centres instead, as a styled group."""
    waiting, layers = context.layersToLoadOnCompletion(), bundle_layers(path)
    if (asked := waiting.pop(path, None)) is None:
        return
    context.setLayersToLoadOnCompletion(waiting)
    for height, name in enumerate(each for each in (ROWS, "centers") if each in layers):
        details = core.QgsProcessingContext.LayerDetails(name, asked.project, asked.outputName)
        details.forceName, details.groupName, details.layerSortKey = True, title, height
        context.addLayerToLoadOnCompletion(layers[name], details)
        Styler().attach(layers[name], context)


class Styler(core.QgsProcessingLayerPostProcessorInterface):
    """Processing opens a layer with no style. This gives it its own, or else the colours of another."""

    _waiting: list[Styler] = []  # noqa: RUF012 (Python must keep each alive until QGIS calls it.)

    def __init__(self, like: Any = None) -> None:
        super().__init__()
        renderer = like and like.renderer()
        is_categorized = isinstance(renderer, core.QgsCategorizedSymbolRenderer)
        categories = renderer.categories() if is_categorized else []
        self.entries = [(each.value(), each.symbol().color(), each.label()) for each in categories]

    def attach(self, source: str, context: Any) -> None:
        if context.willLoadLayerOnCompletion(source):
            context.layerToLoadOnCompletionDetails(source).setPostProcessor(self)
            self._waiting.append(self)

    def postProcessLayer(self, layer: Any, _context: Any, _feedback: Any) -> None:
        layer.loadDefaultStyle()
        names = layer.fields().names()
        # The column of clusters stands just before the last column of distances.
        columns = [name for name, following in zip(names, names[1:]) if following.startswith("dist")]
        columns = [name for name in columns if not name.startswith("dist")]
        if self.entries and columns and layer.isSpatial():
            categories = []
            for value, color, label in self.entries:
                symbol = core.QgsSymbol.defaultSymbol(layer.geometryType())
                symbol.setColor(color)
                categories.append(core.QgsRendererCategory(value, symbol, label))
            layer.setRenderer(core.QgsCategorizedSymbolRenderer(columns[-1], categories))
        layer.triggerRepaint()
