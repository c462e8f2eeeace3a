"""The part of the globe that is nearest to each centre, or to each row."""
