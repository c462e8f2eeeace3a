"""`rules` reads and checks the limits on clusters, and `planner` fits k-means or k-medians within them."""
