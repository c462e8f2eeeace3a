"""From the description of a parameter to its widget, and from its value to the command line's argument."""

from __future__ import annotations

from typing import Any

from qgis import core

_YES, _NO = ("true", "yes"), ("false", "no")


def definition(described: dict[str, Any]) -> core.QgsProcessingParameterDefinition:
    """The Processing parameter for one of those in tools.json."""
    kind, named = described["kind"], (described["name"], described["label"])
    default = described["default"] or described["usual"]
    common = {"defaultValue": default, "optional": described["is_optional"]}
    if kind == "layer":
        tables = [core.QgsProcessing.SourceType.TypeVector]  # It takes layers with no geometry too.
        made = core.QgsProcessingParameterFeatureSource(*named, tables, **common)
    elif kind in ("field", "fields"):
        settings = {"parentLayerParameterName": described["parent"], "allowMultiple": kind == "fields"}
        made = core.QgsProcessingParameterField(*named, **settings, **common)
    elif kind == "choice":
        made = core.QgsProcessingParameterEnum(*named, described["choices"], usesStaticStrings=True, **common)
    elif kind in ("integer", "number"):
        types = core.QgsProcessingParameterNumber.Type
        made = core.QgsProcessingParameterNumber(
            *named, types.Integer if kind == "integer" else types.Double, **common
        )
    elif kind == "switch":
        made = core.QgsProcessingParameterBoolean(*named, defaultValue=bool(default))
    elif kind == "layer_output":
        made = core.QgsProcessingParameterVectorDestination(
            *named, createByDefault=described["is_required"], **common
        )
    elif kind == "file_output":
        filters = ";;".join(f"{each.upper()} files (*.{each})" for each in described["extensions"])
        made = core.QgsProcessingParameterFileDestination(
            *named, filters, createByDefault=described["is_required"], **common
        )
    else:
        made = core.QgsProcessingParameterString(*named, **common)
    if kind == "yes_no":  # A check box couldn't leave the choice to geocluster.
        made.setMetadata({"widget_wrapper": {"value_hints": ["yes", "no"]}})
    if described["is_advanced"]:
        made.setFlags(made.flags() | core.QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    made.setHelp(described["help"])
    return made


def typed_text(algorithm: Any, described: dict[str, Any], values: dict[str, Any], context: Any) -> str:
    """The value of a parameter that is no layer or file, as it would be typed, or else nothing."""
    name, value = described["name"], values.get(described["name"])
    if isinstance(value, dict):
        return ",".join(f"{key}={each}" for key, each in value.items())
    if described["kind"] == "fields" or isinstance(value, list):
        return ",".join(algorithm.parameterAsStrings(values, name, context))
    text = algorithm.parameterAsString(values, name, context)
    if text and described["kind"] in ("integer", "number"):
        number = algorithm.parameterAsDouble(values, name, context)
        return "" if number == described["usual"] else f"{number:.17g}" if "e" in text else text
    return "" if text == described["usual"] else text


def argument(described: dict[str, Any], text: str) -> str | None:
    """One argument with both the flag and its value, so that no value can be taken for a flag."""
    flag = described["flag"]
    # A script may give a check box a value too, as in BALANCED=0.05.
    if described["kind"] in ("switch", "yes_no") and text.lower() in _YES + _NO:
        if text.lower() in _YES:
            return flag
        return f"--no-{flag[2:]}" if described["kind"] == "yes_no" else None
    return f"{flag}={text}" if flag else text
