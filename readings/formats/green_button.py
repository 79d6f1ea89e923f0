"""Green Button XML: an Atom feed of ESPI resources that point at each other by links."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import polars as pl

from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.cells import as_ids
from meterpress.readings.formats.tabular import Stated
from meterpress.readings.stamps import SECOND

# ESPI's codes.
_UNITS = {"72": "Wh", "38": "W", "73": "varh", "63": "var", "71": "VAh", "61": "VA"}
_UNITS |= {"42": "m3", "119": "ft3", "128": "gal", "169": "therm"}
_FLOWS = {"1": "import", "4": "net", "19": "export", "20": "total"}
_QUALITIES = {"0": "valid", "7": "edited", "8": "estimated", "9": "estimated", "10": "questionable"}
_REGISTERS = ("1", "3", "9")


@dataclass(frozen=True)
class _Resource:
    links: dict[str, list[str]]
    body: Element

    def text(self, name: str) -> str | None:
        return (self.body.findtext(f"{{*}}{name}") or "").strip() or None

    @property
    def href(self) -> str:
        return self.links["self"][0] if self.links["self"] else ""

    def holds(self, other: "_Resource") -> bool:
        named = {*other.links["up"], other.href} & {*self.links["related"]}
        return bool(named or (self.href and other.href.startswith(f"{self.href}/")))


def read_green_button(data: bytes, stem: str, cumulative: bool, source: str) -> Stated:
    if b"<!DOCTYPE" in data:
        raise MeterpressError(f"{source} has a DOCTYPE, which Green Button files never do")
    try:
        resources = _resources(ElementTree.fromstring(data))
        rows = [
            row
            for block in resources["IntervalBlock"]
            for row in _block(block, resources, stem, cumulative, source)
        ]
        offsets = [int(n.text("tzOffset") or 0) for n in resources["LocalTimeParameters"]]
    except (ElementTree.ParseError, ValueError, InvalidOperation, OverflowError) as error:
        raise MeterpressError(f"{source} is not valid Green Button XML: {error}") from error
    texts = dict.fromkeys(("meter", "channel", "unit", "quality"), pl.String)
    schema: dict[str, Any] = texts | {"time": pl.Datetime("us", "UTC"), "value": pl.Float64}
    table = pl.DataFrame(rows, schema, orient="row")
    table = table.drop(*["quality"] * table["quality"].is_null().all())
    table = table.with_columns(as_ids(table["meter"], source))
    return Stated(table, "Green Button", min(offsets, default=0) * SECOND)


def _resources(feed: Element) -> dict[str, list[_Resource]]:
    resources = defaultdict(list)
    for entry in feed.findall("{*}entry") or [feed]:
        links = defaultdict(list)
        for link in entry.findall("{*}link"):
            links[link.get("rel", "")].append(link.get("href", "").rstrip("/"))
        for body in entry.findall("{*}content/*"):
            resources[body.tag.rpartition("}")[2]].append(_Resource(links, body))
    return resources


def _block(
    block: _Resource,
    resources: dict[str, list[_Resource]],
    stem: str,
    cumulative: bool,
    source: str,
) -> list[Any]:
    def only(kind: str, linked: list[_Resource]) -> _Resource | None:
        if len(found := linked or resources[kind]) > 1:
            raise MeterpressError(f"{source}: no link says which {kind} {block.href!r} belongs to")
        return found[0] if found else None

    reading = only("MeterReading", [n for n in resources["MeterReading"] if n.holds(block)])
    kind = only(
        "ReadingType", [n for n in resources["ReadingType"] if reading and reading.holds(n)]
    )
    point = only("UsagePoint", [n for n in resources["UsagePoint"] if n.holds(reading or block)])
    kind = kind or _Resource({}, Element("none"))
    if kind.text("accumulationBehaviour") in _REGISTERS and not cumulative:
        raise MeterpressError(f"{source} holds registers' totals; pass --cumulative")
    meter = (point and point.href.rpartition("/")[2]) or stem
    unit, flow = kind.text("uom"), kind.text("flowDirection") or "1"
    channel = _FLOWS.get(flow, f"flow {flow}")
    # Monthly totals or demand may stand beside the interval readings.
    alike = [n for n in resources["MeterReading"] if point and point.holds(n)]
    kinds = [n for n in resources["ReadingType"] if any(each.holds(n) for each in alike)]
    if sum((n.text("flowDirection") or "1") == flow for n in kinds) > 1:
        channel += f" {kind.href.rpartition('/')[2]}"
    power, rows = int(kind.text("powerOfTenMultiplier") or 0), []
    for each in block.body.findall("{*}IntervalReading"):
        value, flag = each.findtext("{*}value"), each.findtext("{*}ReadingQuality/{*}quality")
        rows.append(
            (
                *(meter, channel, unit and _UNITS.get(unit, f"uom {unit}")),
                flag and _QUALITIES.get(flag, flag),
                int(each.findtext("{*}timePeriod/{*}start") or "no start") * SECOND,
                float(Decimal(value).scaleb(power)) if value else None,
            )
        )
    return rows
