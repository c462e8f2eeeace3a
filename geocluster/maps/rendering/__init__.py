"""Turn figures into PNG and PDF files, by matplotlib's own renderers with their slow parts replaced."""
