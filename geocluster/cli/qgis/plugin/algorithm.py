"""One Processing tool, which turns its parameters into a command and opens what that writes."""

from __future__ import annotations

import re
from functools import partial
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from qgis.core import QgsProcessingAlgorithm, QgsProcessingException, QgsProcessingOutputVectorLayer

from . import layers, process
from .parameters import argument, definition, typed_text

_BUNDLE_OUTPUTS = (layers.ROWS, "centers", "territories", "hulls")


class ToolAlgorithm(QgsProcessingAlgorithm):
    """`tool` is its description in tools.json."""

    def __init__(self, tool: dict[str, Any]) -> None:
        super().__init__()
        self.tool = tool
        self.makes_bundle = tool["command"][0] == "run"

    def createInstance(self) -> ToolAlgorithm:
        return ToolAlgorithm(self.tool)

    def name(self) -> str:
        return self.tool["name"]

    def displayName(self) -> str:
        return self.tool["title"]

    def group(self) -> str:
        return self.tool["group"]

    def groupId(self) -> str:
        return self.tool["group"].lower()

    def shortDescription(self) -> str:
        return self.tool["help"].partition("\n")[0]  # The toolbox searches this too.

    def shortHelpString(self) -> str:
        helps = {each["flag"]: each for each in reversed(self.tool["parameters"]) if not each["is_advanced"]}
        lines = [f"{each['name']}: {each['help']}" for each in reversed(helps.values())]
        return escape("\n".join([self.tool["help"], *lines]), quote=False)

    def initAlgorithm(self, _configuration: Any = None) -> None:
        for described in self.tool["parameters"]:
            self.addParameter(definition(described))
        for name in _BUNDLE_OUTPUTS * self.makes_bundle:
            self.addOutput(QgsProcessingOutputVectorLayer(name.upper(), f"The bundle's {name}"))

    def checkParameterValues(self, values: dict[str, Any], context: Any) -> tuple[bool, str]:
        # Text in place of an optional layer may be a word, or a file that QGIS can't open, such as a .npy.
        lenient = {
            each["name"]
            for each in self.tool["parameters"]
            if each["kind"] == "layer" and each["is_optional"]
        }
        checked = {
            name: value for name, value in values.items() if not (name in lenient and isinstance(value, str))
        }
        return super().checkParameterValues(checked, context)

    def processAlgorithm(self, values: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        feedback.setProgressText("Reading the layers")
        with TemporaryDirectory(prefix="geocluster-") as scratch:
            texts = {
                each["name"]: self._text(each, values, context, feedback, Path(scratch))
                for each in self.tool["parameters"]
            }
            outputs = {each.name(): texts[each.name()] for each in self.destinationParameterDefinitions()}
            paths = [Path(text) for text in outputs.values() if text]
            self._spare_inputs(paths, values, context)
            arguments = [*self.tool["command"], *self._arguments(texts), "--overwrite"]
            feedback.setProgressText("Running geocluster")
            feedback.setProgress(10)
            reword = partial(self._reworded, texts=texts, scratch=scratch)
            if feedback.isCanceled() or not process.run(arguments, paths, Path(scratch), feedback, reword):
                waiting = context.layersToLoadOnCompletion()
                context.setLayersToLoadOnCompletion(
                    {key: waiting[key] for key in waiting.keys() - outputs.values()}
                )
                return {}
        feedback.setProgress(100)
        results = {name: text for name, text in outputs.items() if text}
        if self.makes_bundle:
            found = layers.bundle_layers(results["OUTPUT"])
            results.update({name.upper(): found[name] for name in _BUNDLE_OUTPUTS if name in found})
            title = f"{layers.layer_of(self, 'INPUT', values, context).name()}: {self.displayName()}"
            layers.show_bundle(results["OUTPUT"], title, context)
        elif "TO" in texts:
            layers.Styler(like=layers.layer_of(self, "TO", values, context)).attach(
                results["OUTPUT"], context
            )
        return results

    def _text(
        self, described: dict[str, Any], values: dict[str, Any], context: Any, feedback: Any, scratch: Path
    ) -> str:
        name, kind = described["name"], described["kind"]
        if kind == "layer":
            return layers.as_file(self, described, values, context, feedback, scratch / name)
        if not kind.endswith("output"):
            return typed_text(self, described, values, context)
        if described["is_optional"] and not values.get(name):
            return ""
        read = self.parameterAsOutputLayer if kind == "layer_output" else self.parameterAsFileOutput
        return read(values, name, context)

    def _spare_inputs(self, outputs: list[Path], values: dict[str, Any], context: Any) -> None:
        """The command line sees only copies of the layers, so it couldn't tell that it was replacing one."""
        for name in (each["name"] for each in self.tool["parameters"] if each["kind"] == "layer"):
            layer = layers.layer_of(self, name, values, context)
            path = layer is not None and layers.source_of(layer)[0]
            if path and any(path.resolve() == output.resolve() for output in outputs):
                raise QgsProcessingException(
                    f"An output can't be {path}: that is {name} too. Choose another name."
                )

    def _arguments(self, texts: dict[str, str]) -> list[str]:
        """An argument for each option that is set. A value takes the place of its option's check box."""
        arguments: dict[str | None, str] = {}
        for each in self.tool["parameters"]:
            if made := texts[each["name"]] and argument(each, texts[each["name"]]):
                if "=" in arguments.get(each["flag"], ""):
                    raise QgsProcessingException(
                        f"Give {self._name_of(each['flag'])} or {each['name']}, not both."
                    )
                arguments[each["flag"]] = made
        for each in self.tool["parameters"]:
            if each["is_required"] and each["flag"] not in arguments:
                raise QgsProcessingException(f"This tool needs {each['name']}.")
        return list(arguments.values())

    def _name_of(self, flag: str) -> str | None:
        return next((each["name"] for each in self.tool["parameters"] if each["flag"] == flag), None)

    def _reworded(self, message: str, texts: dict[str, str], scratch: str) -> str:
        """A message in the dialog's terms. One that quotes a parameter's value begins with its name."""
        plain = re.sub(re.escape(scratch) + r"[\\/]\w+[\\/]", "", message).replace("k (-k)", "K")
        named = re.sub(
            r"\w+= \((--[a-z-]+)\)|'(?:-\w' / ')?(--[a-z-]+)'|(--[a-z][a-z-]*)",
            lambda found: self._name_of(found[1] or found[2] or found[3]) or found[0],
            plain,
        )
        quoted = [name for name, text in texts.items() if text and repr(text) in message]
        return f"{quoted[0]}: {named}" if quoted and named == plain else named
