"""Solvers of general optimisation problems. They know nothing of clusters."""
