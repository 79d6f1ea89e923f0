"""Rebuild the embedded sample from the SimBench wheel.

pip download --no-deps simbench==1.6.3
python -m meterpress.readings.sample.extract simbench-1.6.3-py3-none-any.whl
"""

import sys
import zipfile

import polars as pl
import pyarrow.parquet as pq

from meterpress.readings import sample
from meterpress.readings.zones import in_zone, settle_repeats

FOLDER = "simbench/networks/1-complete_data-mixed-all-0-sw"
CUSTOMERS = {"G": "business", "H": "household", "L": "farm"}
PEAK_KW = 10
HOURS_A_READING = 0.25


def extract(wheel: str) -> None:
    with zipfile.ZipFile(wheel) as archive:
        loads, profiles = (
            pl.read_csv(archive.read(f"{FOLDER}/{name}.csv"), separator=";", infer_schema=False)
            for name in ("Load", "LoadProfile")
        )
    # NOTICE says why the -H profiles are left out.
    names = sorted(
        name
        for name in loads["profile"].unique()
        if name[0] in CUSTOMERS and name[1].isdigit() and not name.endswith("-H")
    )
    per_unit = profiles.select("time", **{name: f"{name}_pload" for name in names}).unpivot(
        index="time", variable_name="meter"
    )
    local = per_unit.with_columns(
        pl.col("time").str.to_datetime("%d.%m.%Y %H:%M"), pl.col("value").cast(pl.Float64)
    )
    rows = settle_repeats(in_zone(local, "Europe/Berlin", wheel), wheel).select(
        "meter",
        "time",
        (pl.col("value") * PEAK_KW * HOURS_A_READING).round(3),
        unit=pl.lit("kWh"),
    )
    pq.write_table(
        rows.to_arrow(),
        sample.READINGS,
        compression="zstd",
        compression_level=19,
        use_dictionary=["meter", "value", "unit"],
        column_encoding={"time": "DELTA_BINARY_PACKED"},
    )
    kinds = [CUSTOMERS[name[0]] for name in names]
    pl.DataFrame({"meter": names, sample.LABEL: kinds}).write_csv(sample.LABELS)


if __name__ == "__main__":
    extract(sys.argv[1])
