"""Tables of costs between rows and sites, and the ids that match them to layers."""
