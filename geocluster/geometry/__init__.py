"""Coordinates, lengths and the spaces that say what distance is."""
