"""Assign rows to clusters within bounds, at the least cost of the links that they use.

A distance, a trip by road, a table's entry and a price on moving are all just costs. A row may lack a link
to any cluster, so a row with one link is locked. `transport` finds the optimum if rows may be split,
`rounding` makes them whole, and `borders` moves them in ways that keep each cluster in one piece.
"""
