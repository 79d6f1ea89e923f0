"""The HTML report: one file, with no scripts and nothing to fetch."""
