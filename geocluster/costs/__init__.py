"""Costs from rows to sites, as plain arrays: from a table, or along a network of roads."""
