"""Maps drawn with matplotlib and cartopy."""
