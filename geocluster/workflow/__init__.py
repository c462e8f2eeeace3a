"""A whole job: check the request, read the input, fit each group, and write the files."""
