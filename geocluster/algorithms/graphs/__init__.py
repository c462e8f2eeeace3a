"""The parts of the methods that link neighbours: spectral clustering, DBSCAN and HDBSCAN."""
