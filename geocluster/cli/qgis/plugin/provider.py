"""The plug-in, and its provider of Processing tools. These files must run on Python 3.9, as QGIS 3.34 may."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingProvider

from .algorithm import ToolAlgorithm
from .process import SETTING


def classFactory(_interface: Any) -> Plugin:
    """QGIS calls this to load the plug-in."""
    return Plugin()


class Plugin:
    """It has no menu or button, only tools."""

    def __init__(self) -> None:
        self.provider = Provider()

    def initProcessing(self) -> None:
        QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        from processing.core.ProcessingConfig import ProcessingConfig, Setting

        ProcessingConfig.settingIcons[self.provider.name()] = self.provider.icon()
        label = "Python environment (leave empty for the one that wrote the plug-in)"
        ProcessingConfig.addSetting(
            Setting(self.provider.name(), SETTING, label, "", valuetype=Setting.STRING)
        )
        ProcessingConfig.readSettings()
        self.initProcessing()

    def unload(self) -> None:
        from processing.core.ProcessingConfig import ProcessingConfig

        ProcessingConfig.settings.pop(SETTING, None)
        QgsApplication.processingRegistry().removeProvider(self.provider)


class Provider(QgsProcessingProvider):
    """The tools that `geocluster qgis-plugin` described in tools.json."""

    def id(self) -> str:
        return "geocluster"

    def name(self) -> str:
        return "geocluster"

    def loadAlgorithms(self) -> None:
        for tool in json.loads(Path(__file__).with_name("tools.json").read_text(encoding="utf-8")):
            self.addAlgorithm(ToolAlgorithm(tool))

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

    def supportedOutputTableExtensions(self) -> list[str]:
        return ["gpkg"]

    def supportsNonFileBasedOutput(self) -> bool:
        return False
