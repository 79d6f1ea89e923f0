"""What columns are called, in general and in particular utilities' exports.

Names are matched without regard to case, accents, spaces or punctuation, and earlier ones win.
"""

from dataclasses import dataclass


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


NAMES = {
    "meter": _names(
        "meter, meter id, mpan, mprn, nmi, ean, ean code, pod, prm, identifiant prm, cups, esiid, "
        "lclid, metering point, meter point, meter number, meter no, zahlpunkt, zahler, compteur, "
        "household, household id, customer, customer id, client, site, site id, device, device id, "
        "meter serial number, serial number, entity id, statistic id, meter index"
    ),
    "date": _names("date, day, start date, read date, reading date, datum, giorno, data, fecha"),
    "time": _names(
        "time, timestamp, datetime, date and time, tstp, reading time, read time, local time, "
        "zeit, uhrzeit, zeitstempel, zeitpunkt, tijd, heure, hora, ora"
    ),
    "channel": _names(
        "channel, register, direction, flow direction, obis, kanal, consumption surplus generation"
    ),
}
# These describe a column of values, and stand after it where there are several.
BESIDE_VALUES = {
    "unit": _names("unit, units, uom, unit of measure, einheit, eenheid, unite"),
    "quality": _names(
        "quality, quality flag, quality method, flag, status, read status, validation status, "
        "estimated actual, metodo obtencion"
    ),
    "duration": _names(
        "duration s, duration, duration seconds, duration min, duration minutes, interval length, "
        "interval minutes, interval min, interval, resolution, pas, pas en minutes, dauer"
    ),
}
# What meterpress writes beside a value.
OWN = ("kind", "estimated", "max_error", "gap_total")

STARTS = _names(
    "start, start time, start datetime, interval start, period start, from, time from, begin, "
    "beginn, von"
)
ENDS = _names("end, end time, end datetime, interval end, period end, to, time to, bis")
# Beside a date, these may number the intervals of its day.
HOURS = _names("hour, hour ending, hour beginning, he, hr, hora, ora, heure, stunde, uur")
SLOTS = _names("period, settlement period, half hour, quarter hour, interval, slot, periodo")
# This may be a row's number. It is the meter only if no other column is and its values repeat.
WEAK_METER = "id"
VALUES = _names(
    "value, values, reading, read value, consumption, usage, energy, volume, quantity, power, "
    "load, demand, wert, verbrauch, verbruik, valeur, consommation, consumo"
)

# From here on, single words within a name.
START_WORDS = _names("start, starting, from, begin, beginning, beginn, von, van, debut, inicio")
END_WORDS = _names("end, ending, ends, to, until, till, ende, bis, tot, eind, fin, fine")
REVISION_WORDS = _names("revision, revised, issued, published")
DIRECTIONS = {
    "import": _names(
        "import, imported, offtake, afname, levering, bezug, netzbezug, soutirage, prelievo"
    ),
    "export": _names(
        "export, exported, returned, feedin, injectie, teruglevering, einspeisung, injection, "
        "immissione, surplus"
    ),
}
GENERATION = _names("generation, generated, production, produced, solar, pv, erzeugung, opwek")
# The registers of one channel.
TARIFFS = _names(
    "t1, t2, t3, t4, day, night, dag, nacht, tag, ht, nt, hp, hc, peak, off, offpeak, shoulder, "
    "high, low, normal, normaal, laag, hoog, dal, piek, punta, llano, valle, controlled"
)
PHASES = _names("l1, l2, l3, a, b, c")
# They leave the meaning of a name as it is.
FILLERS = _names(
    "active, real, interval, electricity, electric, total, grid, general, tariff, tarif, tarief, "
    "rate, on, mid, in, per, half, hour, hh, mean, avg, average"
)
# Read only where nothing else is: other meters' quantities, and sums of other columns.
SECONDARY = _names("gas, water, net, netto, reactive, apparent")
# Never readings. A pattern, since some languages join words.
NOT_READINGS = (
    r"temperat|kosten|price|preis|prijs|\b(temp|costs?|prix|precio|charges?|amount|eur|usd|gbp|"
    r"chf|voltage|volts?|current|amps?|frequency|humidity|co2|carbon|factor|pf|irradiance|max|"
    r"maximum|index|unnamed|latitude|longitude|year|month|weekday)\d*\b"
)
NOT_READINGS_UNITS = r"[\u00b0%$\u20ac\u00a3]|[(\[](V|A|Hz|K|C|F)[)\]]"
TOTALS = _names("total, totals, sum, subtotal, grand total, summe, gesamt, totaal, totale")


@dataclass(frozen=True)
class Export:
    """It is recognised by all of its `columns`, by role."""

    name: str
    columns: dict[str, str]
    dates: str | None = None
    stamps: str = "start"
    cumulative: bool = False


_DUTCH = {"date": "Van datum", "time": "Van tijdstip", "quality": "Validatiestatus"}
_FLUVIUS = (
    _DUTCH | {"meter": "EAN"},
    _DUTCH | {"meter": "EAN-code"},
    {"date": "From date", "time": "From time", "meter": "EAN code", "quality": "Validation status"},
)
EXPORTS = (
    *(Export("Fluvius", n | {"channel": "Register", "value": "Volume"}, "dmy") for n in _FLUVIUS),
    Export(
        "ESB Networks",
        {"time": "Read Date and End Time", "value": "Read Value", "channel": "Read Type"},
        dates="dmy",
        stamps="end",
    ),
    Export("Enedis", {"time": "Horodate", "value": "Valeur"}, stamps="end"),
    Export("Enel", {"date": "Giorno"}, dates="dmy"),
    Export("HomeWizard", {"time": "time", "register": "Import T1 kWh"}, cumulative=True),
)

KNOWN = [
    *(name for names in (NAMES | BESIDE_VALUES).values() for name in names),
    *STARTS,
    *ENDS,
    *VALUES,
    *(name for export in EXPORTS for name in export.columns.values()),
]
