"""What a job is given, opened and checked: its rows, groups, sites and costs."""
