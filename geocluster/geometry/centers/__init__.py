"""Where the mean or the median of a group lies."""
