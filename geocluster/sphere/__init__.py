"""The globe as a sphere: unit vectors, and shapes that meet 180° or a pole."""
