"""A writer for each format, and the check on what that format can't hold."""
