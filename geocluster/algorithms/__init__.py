"""Estimators, the alternating loop, and what they are built from."""
