"""Green Button XML: an Atom feed of ESPI resources that point at each other by links."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.notes import note_names
from meterpress.base.stamps import SECOND
from meterpress.readings.formats.cells import as_ids
from meterpress.readings.formats.contents import NoReadings
from meterpress.readings.formats.tabular import Stated
from meterpress.readings.options import ReadOptions, listed

# ESPI's codes.
_UNITS = {"72": "Wh", "38": "W", "73": "varh", "63": "var", "71": "VAh", "61": "VA"}
_UNITS |= {"42": "m3", "119": "ft3", "128": "gal", "169": "therm"}
_FLOWS = {"1": "import", "4": "net", "19": "export", "20": "total"}
_QUALITIES = {"0": "valid", "7": "edited", "8": "estimated", "9": "estimated", "10": "questionable"}
_IS_REGISTER = {"1": True, "3": True, "9": True, "4": False}
_OPTIONAL = ("quality", "cumulative", "delivery", "length")
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("meter", "flow", "type", "unit", "quality"), pl.String),
    **{"cumulative": pl.Boolean, "delivery": pl.Int64, "length": pl.Int64},
    **{"time": pl.Datetime("us", "UTC"), "value": pl.Float64},
}


@dataclass(frozen=True)
class _Resource:
    links: dict[str, list[str]]
    body: Element
    entry: Element

    def text(self, name: str) -> str | None:
        return (self.body.findtext(f"{{*}}{name}") or "").strip() or None

    @property
    def href(self) -> str:
        return self.links["self"][0] if self.links["self"] else ""

    def holds(self, other: _Resource) -> bool:
        named = {*other.links["up"], other.href} & {*self.links["related"]}
        return bool(named or (self.href and other.href.startswith(f"{self.href}/")))


_Resources = dict[str, list[_Resource]]


def read_green_button(data: bytes, stem: str, reading: ReadOptions, source: str) -> Stated:
    if b"IntervalBlock" not in data:
        raise NoReadings(f"{source} is XML or HTML, but has none of Green Button's interval blocks")
    if b"<!DOCTYPE" in data:
        raise MeterpressError(f"{source} has a DOCTYPE, which Green Button files never do")
    try:
        resources = _resources(ElementTree.fromstring(data.decode().lstrip()))
        rows = [
            row
            for block in resources["IntervalBlock"]
            for row in _block(block, resources, stem, reading.meter_id, source)
        ]
        offsets = [int(n.text("tzOffset") or 0) for n in resources["LocalTimeParameters"]]
        table = pl.DataFrame(rows, _SCHEMA, orient="row")
    except (ElementTree.ParseError, ValueError, InvalidOperation, OverflowError) as error:
        raise MeterpressError(f"{source} is not valid Green Button XML: {error}") from error
    table = _with_channels(table)
    spare = pl.col("spare") & ~pl.col("channel").is_in(listed(reading.channel))
    left_out = table.filter(spare)["channel"].unique().sort()
    table = table.filter(~spare).drop("spare")
    if reading.cumulative is False:
        table = table.drop("cumulative")
    else:
        table = table.with_columns(pl.when(pl.col("cumulative").ne_missing(True)).then("length"))
    table = table.drop(n.name for n in table if n.name in _OPTIONAL and n.is_null().all())
    table = table.with_columns(as_ids(table["meter"], source))
    notes = note_names("channels that repeat another's energy, read only by --channel", left_out)
    return Stated(table, "Green Button", min(offsets, default=0) * SECOND, notes=notes)


def _with_channels(rows: pl.DataFrame) -> pl.DataFrame:
    """Name the channels. A flow's finest reading type gets its name; others add their number.

    A register, daily totals or demand over the same time are `spare`: they would count it twice.
    """
    keys, flow = ["meter", "flow", "type"], ["meter", "flow"]
    types = rows.group_by(keys, maintain_order=True).agg(
        register=pl.col("cumulative").any(),
        measure=pl.col("unit").first(),
        step=pl.col("length").median(),
        first=pl.col("time").min(),
        last=pl.col("time").max(),
    )
    measure = pl.col("measure")
    order = measure.ne_missing("Wh"), "register", "step"
    types = types.sort(order, nulls_last=True, maintain_order=True)

    def main(name: str) -> pl.Expr:
        return pl.col(name).first().over(flow)

    alike = measure.eq_missing(main("measure"))
    same_kind = alike & (pl.col("register") == main("register"))
    overlaps = (pl.col("first") <= main("last")) & (pl.col("last") >= main("first"))
    joins = (pl.col("type") == main("type")) | (same_kind & ~overlaps)
    peer = same_kind & pl.col("step").eq_missing(main("step"))
    demand = (measure + "h").eq_missing(main("measure"))
    types = types.select(
        *keys,
        channel=pl.when(joins).then("flow").otherwise(pl.col("flow") + " " + pl.col("type")),
        spare=~joins & ~peer & overlaps & (alike | demand),
    )
    return rows.join(types, keys, maintain_order="left").drop("flow", "type")


def _resources(feed: Element) -> _Resources:
    resources = defaultdict(list)
    for entry in feed.findall("{*}entry") or [feed]:
        links = defaultdict(list)
        for link in entry.findall("{*}link"):
            links[link.get("rel", "")].append(link.get("href", "").rstrip("/"))
        for body in entry.findall("{*}content/*"):
            resources[body.tag.rpartition("}")[2]].append(_Resource(links, body, entry))
    return resources


def _meter(point: _Resource | None, stem: str, given: str | None) -> str:
    """The usage point's number. A short one such as 1 is not unique, so it gets a prefix."""
    if point is None or not point.href:
        return given or stem
    owned = re.search(r"(?:Customer|Subscription|User)/([^/]+)/UsagePoint/([^/]+)$", point.href)
    number = owned[2] if owned else point.href.rpartition("/")[2]
    # Some utilities number each customer's usage points from 1, or from 0001.
    if not re.fullmatch(r"0*\d{1,2}" if owned else r"\d{1,2}", number):
        return number
    if owned:
        return f"{owned[1]}/{number}"
    name = (point.entry.findtext("{*}id") or point.entry.findtext("{*}title") or "").strip()
    return f"{given or name.removeprefix('urn:uuid:') or stem}/{number}"


def _updated(block: _Resource) -> int | None:
    text = block.entry.findtext("{*}updated") or block.entry.findtext("{*}published") or ""
    with suppress(ValueError):
        issued = datetime.fromisoformat(text.strip())
        return round(issued.replace(tzinfo=issued.tzinfo or UTC).timestamp() * SECOND)
    return None


def _block(
    block: _Resource, resources: _Resources, stem: str, meter_id: str | None, source: str
) -> list[Any]:
    """One interval block's readings, as rows of `_SCHEMA`."""

    def only(kind: str, linked: list[_Resource]) -> _Resource | None:
        if len(found := linked or resources[kind]) > 1:
            raise MeterpressError(f"{source}: no link says which {kind} {block.href!r} belongs to")
        return found[0] if found else None

    reading = only("MeterReading", [n for n in resources["MeterReading"] if n.holds(block)])
    types = [n for n in resources["ReadingType"] if reading and reading.holds(n)]
    kind = only("ReadingType", types)
    point = only("UsagePoint", [n for n in resources["UsagePoint"] if n.holds(reading or block)])
    kind = kind or _Resource(defaultdict(list), Element("none"), Element("none"))
    unit, flow = kind.text("uom"), kind.text("flowDirection") or "1"
    series = (
        _meter(point, stem, meter_id),
        _FLOWS.get(flow, f"flow {flow}"),
        kind.href.rpartition("/")[2],
        unit and _UNITS.get(unit, f"uom {unit}"),
    )
    is_register = _IS_REGISTER.get(kind.text("accumulationBehaviour") or "")
    issued = _updated(block)
    power = int(kind.text("powerOfTenMultiplier") or 0)
    rows = []
    for each in block.body.findall("{*}IntervalReading"):
        value, flag = each.findtext("{*}value"), each.findtext("{*}ReadingQuality/{*}quality")
        seconds = each.findtext("{*}timePeriod/{*}duration") or kind.text("intervalLength")
        length = int(seconds or 0) * SECOND or None
        start = int(each.findtext("{*}timePeriod/{*}start") or "no start") * SECOND
        amount = float(Decimal(value).scaleb(power)) if value else None
        quality = flag and _QUALITIES.get(flag, flag)
        rows.append((*series, quality, is_register, issued, length, start, amount))
    return rows
