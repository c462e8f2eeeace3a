"""Attributes as z-scores, and the space in which they count together with place."""
