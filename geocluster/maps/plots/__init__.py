"""Charts and maps that explain a fit."""
