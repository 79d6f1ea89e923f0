from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from support import random_model, tidy

import meterpress
from meterpress import MeterpressError

MODEL = random_model()


@pytest.fixture
def archive(tmp_path, request):
    """Of sketches, unless the test names other options."""
    rows = pl.concat(tidy(np.arange(100) / 8, meter) for meter in ("007", "b"))
    meterpress.compress(
        rows,
        MODEL,
        tmp_path / "archive.parquet",
        **getattr(request, "param", {"sketch": True}),
        timezone="Europe/Paris",
        cumulative=False,
    )
    return tmp_path / "archive.parquet"


def as_packets(archive):
    return pl.read_parquet(archive).with_columns(pl.col("payload").bin.encode("hex"))


def test_an_archive_is_plain_parquet(archive):
    table = pl.read_parquet(archive)
    assert table.schema == {
        "meter": pl.String,
        "start": pl.Datetime("us", "Europe/Paris"),
        "payload": pl.Binary,
    }
    assert table["payload"][0] == meterpress.encode(MODEL, [125 * np.arange(24)], sketch=True)[0]


@pytest.mark.parametrize("archive", [{"sketch": True}, {}], ids=["sketch", "long"], indirect=True)
def test_no_cut_and_no_flipped_bit_yields_other_readings(archive):
    data, expected = archive.read_bytes(), meterpress.decompress(archive)
    random = np.random.default_rng(0)
    positions = [
        *random.integers(700, size=150),
        *random.integers(len(data), size=100),
        *range(-600, 0, 3),
    ]
    versions = [data[:size] for size in random.integers(len(data), size=20)]
    for position in positions:
        versions.append(damaged := bytearray(data))
        damaged[position] ^= 1 << random.integers(8)
    refused = 0
    for version in versions:
        archive.write_bytes(version)
        try:
            assert_frame_equal(meterpress.decompress(archive), expected, check_exact=True)
        except MeterpressError:
            refused += 1
    assert refused > len(versions) / 2


def test_a_lost_row_is_noticed(archive):
    file = pq.ParquetFile(archive)
    table = file.read().replace_schema_metadata(file.metadata.metadata)
    pq.write_table(table[1:], archive)
    with pytest.raises(MeterpressError, match="checksum"):
        meterpress.decompress(archive)


def test_another_model_is_refused_even_with_the_same_tag(archive):
    with pytest.raises(MeterpressError, match="another model"):
        meterpress.decompress(archive, model=replace(random_model(seed=1), tag=MODEL.tag))


def test_packets_in_any_order_give_the_archives_readings(archive):
    packets = as_packets(archive)
    logged = pl.concat([packets.reverse(), packets[:2]])
    assert_frame_equal(meterpress.decompress(logged, model=MODEL), meterpress.decompress(archive))
