"""The parts of k-medoids: its starting search, its swaps, and the whole fit."""
