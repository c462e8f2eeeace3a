"""A report for a client. What it says is gathered once, and laid out as HTML or as PDF."""
