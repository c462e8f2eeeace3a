"""Reading, locating and writing layers of features."""

from geocluster.layers.layer import Layer
from geocluster.layers.opening import open_layer
from geocluster.layers.writing import check_output, write_layer

__all__ = ["Layer", "check_output", "open_layer", "write_layer"]
