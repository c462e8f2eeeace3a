"""Find the locations in a table, however its columns are named and its cells are spelled."""
