"""The QGIS plug-in. Only QGIS imports its files, in `plugin/`. `tools.py` describes its dialogs."""
