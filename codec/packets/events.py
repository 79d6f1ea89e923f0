"""Uplinks in the JSON of The Things Stack and ChirpStack, or in objects like a table's rows."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from meterpress.codec.packets.log_fields import FIELDS, IDS

# The console shows one uplink in several events. Only this one has it decrypted.
_FORWARDED = "as.up.data.forward"
# The Storage Integration wraps a message in `result`, and an event has it as its `data`.
_ENVELOPES: list[tuple[str, ...]] = [(), ("result",), ("data",), ("result", "data")]
_THINGS_STACK = {
    "device_id": ["end_device_ids.device_id"],
    "eui": ["end_device_ids.dev_eui"],
    "received": ["received_at", "uplink_message.received_at"],
    "port": ["uplink_message.f_port"],
    "payload": ["uplink_message.frm_payload"],
}
_OTHERS = FIELDS | {
    "eui": ["deviceInfo.devEui", *FIELDS["eui"]],
    "name": ["deviceInfo.deviceName", *FIELDS["name"]],
}
_OPENING_BYTES = 1 << 14
# What may lie before an object: an array's punctuation, or its MQTT topic.
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*(?:[^\s{\"]+ (?=\{))?")


def read_lines(data: bytes) -> pl.DataFrame | None:
    """The quick way: the fields and `line` of each object, if each has a line to itself."""
    text = np.frombuffer(data, np.uint8)
    starts = np.append(0, np.flatnonzero(text[:-1] == ord("\n")) + 1)
    lines = np.flatnonzero(text[starts] == ord("{")) + 1
    blank = np.isin(text[starts], list(b"\r\n"))
    if len(lines) + blank.sum() == len(starts):
        with suppress(pl.exceptions.PolarsError):
            if len(fields := fields_of(data)) == len(lines):
                return fields.with_columns(line=lines)
    return None


def objects_in(data: bytes) -> Iterator[tuple[int, str | None]]:
    """Each object's first line, and its text on one line. What is not an object gives None."""
    text, decoder = data.decode(errors="replace"), json.JSONDecoder()
    line, counted, at = 1, 0, 0
    while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, end = decoder.raw_decode(text, at)
        except ValueError, RecursionError:
            value = None
        if isinstance(value, dict):
            yield line, text[at:end].replace("\n", " ").replace("\r", " ")
            at = end
        else:
            yield line, None
            at = _next_object(text, at)


def _next_object(text: str, at: int) -> int:
    """After damage. Objects that are further indented are part of the damaged one."""
    opening = text[text.rfind("\n", 0, at) + 1 : at]
    indent = len(opening) if opening.isspace() else 0
    start = re.compile(rf"\n(?=[ \t]{{0,{indent}}}\[?(?:[^\s{{\"]+ )?\{{)")
    return found.end() if (found := start.search(text, at)) else len(text)


def read_objects(texts: list[str | None]) -> pl.DataFrame:
    """The fields of each, and whether it is `broken`."""
    try:
        fields = fields_of("\n".join(each or "{}" for each in texts).encode())
    except pl.exceptions.PolarsError:
        # Python takes a few things that are not JSON, such as NaN.
        if len(texts) == 1:
            return read_objects([None])
        half = len(texts) // 2
        return pl.concat([read_objects(texts[:half]), read_objects(texts[half:])])
    return fields.with_columns(broken=pl.Series([each is None for each in texts]))


def fields_of(lines: bytes) -> pl.DataFrame:
    """A column of text for each of `FIELDS`. An event that is no uplink has no payload."""
    # Most logs are of one kind throughout, and each further field slows the parser.
    opening = lines[:_OPENING_BYTES]
    passes: list[Callable[[bytes], pl.DataFrame]] = [_other_fields]
    if b'"end_device_ids"' in opening:
        likely = [each for each in _ENVELOPES if all(f'"{n}"'.encode() in opening for n in each)]
        passes.insert(0, partial(_things_stack_fields, likely))
    passes.append(partial(_things_stack_fields, _ENVELOPES))
    found = passes[0](lines)
    # ChirpStack's `data` is text where that of an event is an object, so each needs its own pass.
    for read in passes[1:]:
        named = found.select(pl.any_horizontal(pl.col(IDS[None]).is_not_null())).to_series()
        if named.all():
            break
        more = read(lines)
        found = found.select(
            pl.when(named).then(name).otherwise(pl.coalesce(more[name], name)).alias(name)
            for name in FIELDS
        )
    return found


def _things_stack_fields(envelopes: list[tuple[str, ...]], lines: bytes) -> pl.DataFrame:
    paths = {
        field: [".".join([*envelope, name]) for envelope in envelopes for name in names]
        for field, names in _THINGS_STACK.items()
    }
    events = [".".join([*each[:-1], "name"]) for each in envelopes if "data" in each]
    found = _read(lines, paths | ({"event": events} if events else {}))
    decrypted = (pl.col("event") == _FORWARDED).fill_null(True) if events else pl.lit(True)
    absent = {name: pl.lit(None, pl.String) for name in FIELDS if name not in paths}
    return found.with_columns(pl.when(decrypted).then("payload"), **absent).select(list(FIELDS))


def _other_fields(lines: bytes) -> pl.DataFrame:
    found = _read(lines, _OTHERS)
    if found["received"].has_nulls() and b'"devEUI"' in lines:
        # ChirpStack 3 may give only the gateways' times.
        schema = {"rxInfo": pl.List(pl.Struct({"time": pl.String}))}
        gateways = pl.read_ndjson(lines, schema=schema, ignore_errors=True)["rxInfo"]
        heard = gateways.list.eval(pl.element().struct["time"].drop_nulls()).list.first()
        found = found.with_columns(pl.col("received").fill_null(heard))
    payload = pl.col("payload")
    return found.with_columns(pl.when(~payload.str.starts_with("{")).then(payload))


def _read(lines: bytes, paths: dict[str, list[str]]) -> pl.DataFrame:
    """Each field is the first of its dotted paths that has a value."""
    tree: dict[str, Any] = {}
    columns = {}
    for field, own in paths.items():
        choices = []
        for path in own:
            top, *inner = names = path.split(".")
            branch, choice = tree, pl.col(top)
            for name in names:
                branch = branch.setdefault(name, {})
            for name in inner:
                choice = choice.struct[name]
            choices.append(choice)
        columns[field] = pl.coalesce(choices)
    return pl.read_ndjson(lines, schema=_schema(tree), ignore_errors=True).select(**columns)


def _schema(tree: dict[str, Any]) -> dict[str, pl.DataType]:
    return {name: pl.Struct(_schema(own)) if own else pl.String() for name, own in tree.items()}
