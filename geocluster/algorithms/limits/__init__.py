"""k-means and k-medians under limits on size, weight and radius. `planner.fit_limited` is the way in."""
