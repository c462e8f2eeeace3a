"""Networks of roads: reading them, and the costs of travel along them."""
