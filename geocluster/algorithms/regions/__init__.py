"""Regions: clusters of similar rows, each in one piece."""
