"""`cluster()` and its result: layers, methods, shapes and maps, joined."""
