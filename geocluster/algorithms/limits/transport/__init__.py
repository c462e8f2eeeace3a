"""Limits on what a cluster holds, met by solving the transport problem and rounding it to whole rows."""
