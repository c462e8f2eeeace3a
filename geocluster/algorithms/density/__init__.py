"""DBSCAN and HDBSCAN, which find dense groups and leave the other rows as noise."""
