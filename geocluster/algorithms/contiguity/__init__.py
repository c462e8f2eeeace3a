"""Clusters that are each in one piece of a graph."""
