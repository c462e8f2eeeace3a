"""QGIS's own Python runs this, given the plug-in's folder. Each line of input is a call, as JSON."""

import json
import sys
import traceback
from pathlib import Path

from qgis import core

application = core.QgsApplication([], True)
application.initQgis()
sys.path += [sys.argv[1], str(Path(application.pkgDataPath(), "python", "plugins"))]

import geocluster_qgis  # noqa: E402
import processing  # noqa: E402
from processing.core.Processing import Processing  # noqa: E402
from processing.core.ProcessingConfig import ProcessingConfig  # noqa: E402
from processing.gui.Postprocessing import handleAlgorithmResults  # noqa: E402

Processing.initialize()
plugin = geocluster_qgis.classFactory(None)
plugin.initGui()
project = core.QgsProject.instance()


class Feedback(core.QgsProcessingFeedback):
    def __init__(self, cancel_at):
        super().__init__()
        self.cancel_at, self.steps = cancel_at, []
        self.progressChanged.connect(self.steps.append)

    def isCanceled(self):
        if self.cancel_at and any(Path().glob(self.cancel_at)):
            self.cancel()
        return super().isCanceled()


def open_layer(path, scratch=False, where=None, select=None, delete=(), change=(), add=()):
    """A layer of the project, as a user would have it. Edits are left unsaved, and rows go by position."""
    layer = core.QgsVectorLayer(path, "my layer")
    if scratch:
        layer = layer.materialize(core.QgsFeatureRequest())
    project.addMapLayer(layer)
    if where:
        layer.setSubsetString(where)
    features = list(layer.getFeatures())
    if delete or change or add:
        layer.startEditing()
        layer.deleteFeatures([features[row].id() for row in delete])
        for row, column, value in change:
            layer.changeAttributeValue(features[row].id(), layer.fields().indexOf(column), value)
        for row in add:
            layer.addFeature(core.QgsFeature(features[row]))
    if select is None:
        return layer.id()
    layer.selectByIds([features[row].id() for row in select])
    return core.QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)


def legend(layer):
    renderer = layer.renderer()
    categories = renderer.categories() if renderer.type() == "categorizedSymbol" else []
    return {each.label(): each.symbol().color().name() for each in categories}


def run(tool, cancel_at=None, **values):
    """Run a tool as its dialog does. A dict stands for a layer. Cancel once a file matches `cancel_at`."""
    values = {
        name: open_layer(**value) if isinstance(value, dict) else value for name, value in values.items()
    }
    algorithm = application.processingRegistry().createAlgorithmById(f"geocluster:{tool}")
    values["OUTPUT"] = core.QgsProcessingOutputLayerDefinition(values["OUTPUT"], project)
    context, feedback, before = core.QgsProcessingContext(), Feedback(cancel_at), set(project.mapLayers())
    context.setProject(project)
    is_valid, refusal = algorithm.checkParameterValues(values, context)
    assert is_valid, refusal
    try:
        results, error = algorithm.run(values, context, feedback, {}, False)[0], None
        handleAlgorithmResults(algorithm, context, feedback)
    except core.QgsProcessingException as failure:
        results, error = None, str(failure)
    added = {layer.name(): legend(layer) for key, layer in project.mapLayers().items() if key not in before}
    project.clear()
    return {
        "results": results,
        "error": error,
        "added": added,
        "log": feedback.textLog(),
        "steps": feedback.steps,
    }


def run_model(path, output):
    """A model that clusters a layer, and then collects each cluster's points with QGIS's own tool."""
    model, source = core.QgsProcessingModelAlgorithm("model"), core.QgsProcessingModelChildParameterSource
    steps = {
        "geocluster:kmeans": {"INPUT": source.fromStaticValue(path), "K": source.fromExpression("1 + 2")},
        "native:collect": {
            "INPUT": source.fromChildOutput("geocluster:kmeans", "OUTPUT"),
            "FIELD": source.fromStaticValue("cluster"),
        },
    }
    for name, sources in steps.items():
        child = core.QgsProcessingModelChildAlgorithm(name)
        child.setChildId(name)
        for parameter, value in sources.items():
            child.addParameterSources(parameter, [value])
        if name == "native:collect":
            final = core.QgsProcessingModelOutput("groups")
            final.setChildOutputName("OUTPUT")
            child.setModelOutputs({"groups": final})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    processing.run(model, {model.destinationParameterDefinitions()[0].name(): output})


def dialogs():
    """Each tool's parameters, with their types and whether they are advanced."""
    advanced = core.QgsProcessingParameterDefinition.Flag.FlagAdvanced
    return {
        tool.name(): {
            each.name(): [each.type(), bool(each.flags() & advanced)] for each in tool.parameterDefinitions()
        }
        for tool in plugin.provider.algorithms()
    }


def styles(path, names):
    return {name: legend(core.QgsVectorLayer(f"{path}|layername={name}")) for name in names}


def set_environment(place):
    ProcessingConfig.setSettingValue("GEOCLUSTER_PYTHON", place)


for line in sys.stdin:
    name, arguments, keywords = json.loads(line)
    try:
        answer = {"value": globals()[name](*arguments, **keywords)}
    except Exception:
        answer = {"failure": traceback.format_exc()}
    print(f"answer: {json.dumps(answer)}", flush=True)
