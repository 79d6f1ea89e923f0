"""A log's fields: what servers call them, and how they spell times and payloads."""

from contextlib import suppress

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import zone_of
from meterpress.codec.packets.layout import REGISTER_MASK
from meterpress.readings.formats.dates import has_date, parse_stamps

# The first name that a row has counts. A table's columns match in any letter case.
FIELDS = {
    "meter": ["meter", "meter_id"],
    "device_id": ["device_id"],
    "eui": ["dev_eui", "devEui", "devEUI"],
    "name": ["device_name", "deviceName"],
    "received": ["received", "received_at", "time", "timestamp", "publishedAt"],
    "port": ["port", "f_port", "fPort"],
    "payload": ["payload", "frm_payload", "payload_hex", "data"],
    "channels": ["channels"],
}
# By --ids, the fields that may name a meter. The default is what each server addresses it by.
IDS = {
    None: ["meter", "device_id", "eui", "name"],
    "eui": ["eui", "meter", "device_id", "name"],
    "name": ["name", "device_id", "meter", "eui"],
}
_ISO = "%Y-%m-%dT%H:%M:%S%.f"
# A Unix time from here on is in thousandths of the unit before: as seconds, it is the year 5138.
_FINER_FROM = 1e11


def seconds_of(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each time in seconds since 1970, or null; and whether it is known to be in UTC."""
    rows = texts.to_frame("text").with_row_index("row").drop_nulls()
    seconds = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
    zoned = pl.repeat(False, len(texts), eager=True)
    for parse in _with_offset, _bare, _unix, _spelled:
        if len(rows):
            found, in_utc = parse(rows["text"])
            read = found.is_between(0, REGISTER_MASK).fill_null(False)
            seconds.scatter(rows["row"].filter(read), found.filter(read).cast(pl.Int64))
            zoned.scatter(rows["row"].filter(read), in_utc)
            rows = rows.filter(~read)
    return seconds, zoned


def _unix(texts: pl.Series) -> tuple[pl.Series, bool]:
    numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    for _ in ("ms", "us", "ns"):
        numbers = numbers.zip_with(numbers < _FINER_FROM, numbers / 1000)
    return numbers, True


def _with_offset(texts: pl.Series) -> tuple[pl.Series, bool]:
    return _iso(texts, _ISO + "%#z"), True


def _bare(texts: pl.Series) -> tuple[pl.Series, bool]:
    return _iso(texts, _ISO), False


def _iso(texts: pl.Series, spelling: str) -> pl.Series:
    joined = texts.str.replace(" ", "T", literal=True)
    return joined.str.to_datetime(spelling, time_unit="us", strict=False, cache=False).dt.epoch("s")


def _spelled(texts: pl.Series) -> tuple[pl.Series, bool]:
    """As a spreadsheet may have rewritten them. They are read together, to tell day from month."""
    dated = pl.Series([each for each in texts.unique() if has_date(each)], dtype=pl.String)
    with suppress(MeterpressError):
        if len(dated):
            times = parse_stamps(dated, None, "")[0]
            seconds = texts.replace_strict(dated, times.dt.epoch("s"), default=None)
            return seconds, zone_of(times) is not None
    return texts.clear(len(texts)).cast(pl.Int64), False


def from_hex(text: pl.Expr) -> pl.Expr:
    """Null where it is not hex. PostgreSQL starts it with a backslash and an x."""
    return text.str.replace_all(r"^(0[xX]|\\x)|[ :]", "").str.decode("hex", strict=False)


def from_base64(text: pl.Expr) -> pl.Expr:
    """In either alphabet, with or without its padding."""
    plain = text.str.replace_all("-", "+", literal=True).str.replace_all("_", "/", literal=True)
    return plain.str.pad_end((plain.str.len_bytes() + 3) // 4 * 4, "=").str.decode(
        "base64", strict=False
    )


def euis_of(texts: pl.Series) -> pl.Series:
    """In hex. ChirpStack 3 writes base64."""
    decoded = texts.str.decode("base64", strict=False).bin.encode("hex")
    return decoded.zip_with(texts.str.ends_with("="), texts.str.strip_prefix("\\x"))
