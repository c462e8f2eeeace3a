"""The radius constraint: covering the rows with circles, and keeping centres within reach of them."""
