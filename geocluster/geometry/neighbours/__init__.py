"""Trees over points, and exact searches for nearby points."""
