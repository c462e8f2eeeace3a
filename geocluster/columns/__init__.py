"""Read a table's columns as quantities, categories or times."""
