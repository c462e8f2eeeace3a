"""Plans: k-means and k-medians under limits and ties, made afresh or from today's plan."""
