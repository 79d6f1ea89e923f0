"""Ids as categories, and a meter's channels as series of their own."""

from collections.abc import Callable

import polars as pl

from meterpress.base.errors import CHANNEL_MARK


def new_categories() -> pl.Categorical:
    return pl.Categorical(pl.Categories.random())


def categories_of(column: pl.Series) -> pl.Series:
    """Its distinct texts, by their code."""
    assert isinstance(column.dtype, pl.Categorical)
    return column.dtype.categories.to_series().alias(column.name)


def by_text(column: pl.Series, work: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply `work` once to each distinct text, and spread the results over the rows."""
    if not isinstance(column.dtype, pl.Categorical):
        column = column.cast(pl.String).cast(new_categories())
    return work(categories_of(column)).gather(column.to_physical()).alias(column.name)


def repeated(text: str, rows: int, name: str) -> pl.Series:
    return pl.Series(name, [text], new_categories()).new_from_index(0, rows)


def with_channel(meters: pl.Series, channels: pl.Series) -> pl.Series:
    """The ids of series. A row without a channel keeps its meter's."""
    both = pl.concat_str(meters.cast(pl.String), channels.cast(pl.String), separator=CHANNEL_MARK)
    return pl.select(pl.coalesce(both, meters.cast(pl.String))).to_series().alias("meter")


def meter_of(series: pl.Series) -> pl.Series:
    return series.str.split_exact(CHANNEL_MARK, 1).struct.field("field_0").alias("meter")


def channel_of(series: pl.Series) -> pl.Series:
    return series.str.split_exact(CHANNEL_MARK, 1).struct.field("field_1").alias("channel")


def split_channels(table: pl.DataFrame, channels: bool) -> pl.DataFrame:
    """With `channels`, the column of series becomes `meter` and `channel`."""
    if not channels:
        return table
    parts = by_text(table["meter"], lambda ids: ids.str.split_exact(CHANNEL_MARK, 1))
    both = parts.struct.rename_fields(["meter", "channel"]).struct.unnest()
    return both.hstack(table.drop("meter"))


def join_channels(table: pl.DataFrame) -> pl.DataFrame:
    if "channel" not in table.columns:
        return table
    return table.with_columns(with_channel(table["meter"], table["channel"])).drop("channel")
