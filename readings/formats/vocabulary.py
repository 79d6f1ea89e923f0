"""What columns are called, in general and in particular utilities' exports.

Names are matched without regard to case, accents or punctuation, and earlier ones win.
"""

from dataclasses import dataclass


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


NAMES = {
    "meter": _names(
        "meter, meter id, meterid, mpan, mprn, nmi, ean, pod, prm, identifiant prm, lclid, "
        "metering point, meter point, meter number, meter no, zahlpunkt, zahler, compteur, "
        "household, household id, customer, customer id, client, site, site id, device, device id, "
        "meter serial number, serial number"
    ),
    "date": _names("date, day, start date, read date, reading date, datum, giorno, data, fecha"),
    "time": _names(
        "time, timestamp, time stamp, datetime, date time, date and time, tstp, reading time, "
        "read time, local time, zeit, uhrzeit, zeitstempel, zeitpunkt, tijd, heure, hora, ora"
    ),
    "channel": _names("channel, register, direction, flow direction, obis, kanal"),
    "unit": _names("unit, units, uom, unit of measure, einheit, eenheid, unite"),
    "quality": _names("quality, quality flag, quality method, flag, status, read status"),
}
STARTS = _names(
    "start, start time, starttime, start datetime, interval start, period start, from, time from, "
    "begin, beginn, von"
)
ENDS = _names("end, end time, endtime, end datetime, interval end, period end, to, time to, bis")
# Only of a meter if nothing else is, and it repeats: it may be a row's number.
WEAK_METER = "id"
VALUES = _names(
    "value, values, reading, read value, consumption, usage, energy, volume, quantity, power, "
    "load, demand, wert, verbrauch, valeur, consommation, consumo"
)
DIRECTIONS = {
    "import": _names("import, imported, afname, bezug, soutirage, prelievo"),
    "export": _names("export, exported, injectie, einspeisung, injection, immissione"),
}
# The registers of one channel.
TARIFFS = _names("t1, t2, t3, t4, day, night, dag, nacht, tag, ht, nt, hp, hc, peak, off")
TOTALS = _names("total, totals, sum, grand total, summe, totaal, totale")


@dataclass(frozen=True)
class Export:
    """It is recognised by all of its `columns`, by role."""

    name: str
    columns: dict[str, str]
    dates: str | None = None
    stamps: str = "start"
    cumulative: bool = False


EXPORTS = (
    Export(
        "Fluvius",
        {"date": "Van datum", "time": "Van tijdstip", "channel": "Register", "value": "Volume"}
        | {"meter": "EAN", "quality": "Validatiestatus"},
        dates="dmy",
    ),
    Export(
        "Fluvius",
        {"date": "Van (datum)", "time": "Van (tijdstip)", "channel": "Register", "value": "Volume"}
        | {"meter": "EAN-code", "quality": "Validatiestatus"},
        dates="dmy",
    ),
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
    *(name for names in NAMES.values() for name in names),
    *STARTS,
    *ENDS,
    *VALUES,
    *(name for export in EXPORTS for name in export.columns.values()),
]
