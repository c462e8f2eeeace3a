"""Shortest paths between places, along roads."""
