"""Spectral clustering, which cuts a graph of neighbours where its links are weak."""
