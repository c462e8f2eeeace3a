"""Read a dBase table with no shapefile, by the same rules for its text as a shapefile's."""

import shutil
import struct
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from geocluster.errors import InputError
from geocluster.layers.contents import Contents, ReadRequest
from geocluster.layers.readers.gdal_layers import shapefile
from geocluster.layers.signatures import file_header


def read(path: Path, request: ReadRequest) -> Contents:
    """Read the shapefile that the table belongs to. If there is none, make one with only null shapes."""
    if (shapes := shapefile.sidecar(path, ".shp")).exists():
        return shapefile.read(shapes, request)
    n_rows, record_bytes = struct.unpack("<4xI2xH", file_header(path)[:12].ljust(12, b"\xff"))
    if n_rows * max(record_bytes, 1) > path.stat().st_size:
        raise InputError(f"{path.name} is cut short, or is no dBase table.")
    rows = np.arange(n_rows)
    # The format counts lengths and offsets in 16-bit words.
    records = {".shp": (rows + 1, 2, 0), ".shx": (50 + 6 * rows, 2)}
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / f"{path.stem}.dbf"
        shutil.copyfile(path, table)
        if (code_page := shapefile.sidecar(path, ".cpg")).exists():
            shutil.copyfile(code_page, table.with_suffix(".cpg"))
        for ending, words in records.items():
            body = np.column_stack(np.broadcast_arrays(*words)).astype(">i4").tobytes()
            header = struct.pack(">I20xI", 9994, 50 + len(body) // 2) + struct.pack("<I68x", 1000)
            table.with_suffix(ending).write_bytes(header + body)
        return replace(shapefile.read(table.with_suffix(".shp"), request), features=None)
