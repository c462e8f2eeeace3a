"""Site selection: choose centres from candidates, and prove how good the choice is."""
