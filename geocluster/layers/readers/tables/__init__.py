"""Text tables and workbooks, whose header and locations must be found among their cells."""
