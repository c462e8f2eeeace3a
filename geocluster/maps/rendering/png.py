"""Compress the pixels of a drawing, for a PNG file or an image in a PDF."""

import struct
from typing import BinaryIO

import numpy as np
from isal import isal_zlib
from PIL import Image
from PIL.PngImagePlugin import putchunk

_MOST_PACKED_SHARE = 0.25
_INCHES_PER_METRE = 1 / 0.0254


def deflated_rows(pixels: np.ndarray) -> bytes | None:
    """The rows as PNG stores them, with no filter; None for a photograph, which needs one.

    Pillow tries several filters on each row. On flat colours that takes most of the time, and adds bytes.
    """
    rows = np.zeros((len(pixels), 1 + pixels[0].size), np.uint8)  # Each row begins with its filter's number.
    rows[:, 1:] = pixels.reshape(len(pixels), -1)
    packed = isal_zlib.compress(rows.data)
    return packed if len(packed) < _MOST_PACKED_SHARE * rows.size else None


def write_png(file: BinaryIO, rgba: np.ndarray, dpi: float) -> None:
    """Write an image and its resolution."""
    if (packed := deflated_rows(rgba)) is None:
        Image.fromarray(rgba).save(file, "png", dpi=(dpi, dpi), compress_level=3)
        return
    (height, width, _), per_metre = rgba.shape, round(dpi * _INCHES_PER_METRE)
    file.write(b"\x89PNG\r\n\x1a\n")
    putchunk(file, b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0))  # This is 8-bit RGBA.
    putchunk(file, b"pHYs", struct.pack(">IIB", per_metre, per_metre, 1))
    putchunk(file, b"IDAT", packed)
    putchunk(file, b"IEND")
