"""A reader for each format. Each returns the file's `Contents`."""
