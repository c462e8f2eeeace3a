"""Read FlatGeobuf."""

from pathlib import Path

from geocluster.errors import InputError
from geocluster.layers.contents import Contents, ReadRequest
from geocluster.layers.readers.gdal_layers import gdal
from geocluster.layers.signatures import file_header


def read(path: Path, _: ReadRequest) -> Contents:
    """Read the file's one layer."""
    import pyogrio

    gdal.require_signature(path, (b"fgb\x03fgb\x00", b"fgb\x03fgb\x01"), "FlatGeobuf")
    # GDAL looks for the signatures of other formats up to a file's first NUL, so one must come early.
    if file_header(path)[11:12] != b"\0":
        raise ValueError("its header has no valid size")
    with gdal.session(path) as readable:
        expected = pyogrio.read_info(readable)["features"]
        # The driver's own Arrow reader corrupts its buffers at a null geometry; GDAL's general one doesn't.
        with gdal.configured(OGR_FLATGEOBUF_STREAM_BASE_IMPL="ON"):
            contents = gdal.read(readable)
    if len(contents) < expected:
        raise InputError(f"{path.name} is cut short: it has {len(contents):,} of its {expected:,} features.")
    return contents
