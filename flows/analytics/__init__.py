"""The commands that fill gaps, cluster and classify."""
