"""A year of quarter-hourly readings of German customers, from SimBench. See NOTICE."""

from pathlib import Path

READINGS = Path(__file__).with_name("readings.parquet")
LABELS = Path(__file__).with_name("labels.csv")
LABEL = "customer"
