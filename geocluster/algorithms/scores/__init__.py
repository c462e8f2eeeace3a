"""How good a clustering is, and which k is best."""
