"""Read when each row happened."""
