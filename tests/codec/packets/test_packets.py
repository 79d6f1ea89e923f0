from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import predicting_model, tidy

import meterpress
from meterpress import BadPackets, MeterpressError
from meterpress.cli import main
from meterpress.quant.storage import save_model

OLD, NEW = (replace(predicting_model(seed=tag), tag=tag) for tag in (1, 2))
READINGS = pl.concat(tidy(np.arange(96) ** 2 % 301 / 1000, meter) for meter in ("007", "b"))


def packets_of(readings, model, folder, **kind):
    archive = folder / "archive.parquet"
    meterpress.compress(readings, model, archive, span="window", overwrite=True, **kind)
    table = pl.read_parquet(archive)
    return table.with_columns(pl.col("payload").bin.encode("hex"))


def test_two_models_in_any_order_with_repeats(tmp_path):
    later = pl.col("time") >= datetime(2024, 1, 1, 12)
    packets = pl.concat(
        [
            packets_of(READINGS.filter(~later), OLD, tmp_path),
            packets_of(READINGS.filter(later), NEW, tmp_path),
        ]
    )
    logged = pl.concat([packets, packets[:3]]).sample(fraction=1, shuffle=True, seed=0)
    restored = meterpress.decompress(logged, model=[NEW, OLD])
    assert_frame_equal(restored["meter", "time", "value"].sort("meter", "time"), READINGS)


@pytest.mark.parametrize("case", ["reboot", "bounded and then exact", "two models"])
def test_packets_of_one_window_merge_and_the_tighter_reading_wins(case, tmp_path):
    morning = pl.col("time").dt.hour() < 3
    sent = {
        "reboot": [(READINGS.filter(morning), OLD, {}), (READINGS.filter(~morning), OLD, {})],
        "bounded and then exact": [(READINGS, OLD, {"max_error": 0.05}), (READINGS, OLD, {})],
        "two models": [(READINGS, OLD, {}), (READINGS.filter(morning), NEW, {"max_error": 0.05})],
    }[case]
    packets = pl.concat(packets_of(rows, model, tmp_path, **kind) for rows, model, kind in sent)
    assert packets["meter", "start"].is_duplicated().any()
    restored = meterpress.decompress(packets, [OLD, NEW])
    assert_frame_equal(restored["meter", "time", "value"], READINGS)
    assert (restored["kind"] == "exact").all()


def test_clashing_tags_are_refused(tmp_path):
    with pytest.raises(MeterpressError, match="two different models have the tag 1"):
        meterpress.decompress(packets_of(READINGS, OLD, tmp_path), model=[OLD, replace(NEW, tag=1)])


def test_bad_packets_are_named_and_the_good_ones_written(tmp_path, capsys):
    packets = packets_of(READINGS, OLD, tmp_path)
    good = packets["payload"].to_list()
    spoiled = [good[0][:-2], "zz", "", "c3" + good[3][2:], *good[4:]]
    clash = packets[4].with_columns(payload=pl.lit(good[6]))
    pl.concat([packets.with_columns(payload=pl.Series(spoiled)), clash]).write_csv(
        tmp_path / "p.csv"
    )
    save_model(OLD, tmp_path / "model")
    line = f"decompress {tmp_path}/p.csv --model {tmp_path}/model -o {tmp_path}/out.parquet"
    assert main(line.split()) == 1
    report = capsys.readouterr().err
    assert "meter '007' at 2024-01-01 00:00:00: it is damaged or cut short" in report
    for cause in ("not in hex", "is empty", "model tag 3", "overlaps"):
        assert cause in report
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet")[:, :3], READINGS[120:])
    with pytest.raises(BadPackets) as raised:
        meterpress.decompress(tmp_path / "p.csv", model=OLD)
    assert (len(raised.value.packets), len(raised.value.readings)) == (6, 72)


@pytest.mark.parametrize("exact_totals", [False, True])
def test_bounded_rows_say_so_and_totals_are_exact_or_absent(trained, files, tmp_path, exact_totals):
    archive, table, totals = (tmp_path / f"{name}.parquet" for name in ("a", "b", "c"))
    meterpress.compress(
        files / "test.parquet", trained, archive, max_error=0.05, exact_totals=exact_totals
    )
    meterpress.decompress_to(archive, table, totals=totals)
    truth, restored = pl.read_parquet(files / "test.parquet"), pl.read_parquet(table)
    assert ((truth["value"] - restored["value"]).abs() <= restored["max_error"] + 1e-9).all()
    assert (restored["max_error"].max(), restored["kind"].mode()[0]) == (0.05, "bounded")
    sums = pl.read_parquet(totals)["total"]
    known = sums.is_not_null().to_numpy()
    assert known.all() == exact_totals
    assert np.allclose(
        sums.to_numpy()[known], truth["value"].to_numpy().reshape(-1, 96).sum(1)[known]
    )
