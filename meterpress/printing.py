"""A command's result as text for a terminal."""

from meterpress.base.options import Summary

_MOST_EXAMPLES = 3


def account_lines(account: Summary) -> str:
    """Totals have every digit. Files and columns are all named, and rows by a few examples."""
    channels = [
        {
            name: f"{value:.12g}" if isinstance(value, float) else value or ""
            for name, value in row.items()
        }
        for row in account["channels"]
    ]
    used = [name for name in channels[0] if any(row[name] for row in channels)]
    lines = ["account", *_as_table([{name: row[name] for name in used} for row in channels], "  ")]
    for note in account["notes"]:
        count, examples = note["count"], note["examples"]
        shown = examples if count == len(examples) else examples[:_MOST_EXAMPLES]
        listed = f": {_spell(shown)}" + "; ..." * (len(shown) < count) if shown else ""
        lines.append(f"  {count} {note['what']}{listed}")
    return "\n".join(lines)


def as_lines(result: Summary, indent: str = "") -> str:
    """One fact a line, with the names aligned."""
    shown = {
        name.replace("_", " "): value for name, value in result.items() if value not in (None, [])
    }
    width = max(map(len, shown))
    lines = []
    for name, value in shown.items():
        if isinstance(value, dict):
            lines += [indent + name, as_lines(value, indent + "  ")]
        elif isinstance(value, list) and isinstance(value[0], dict):
            lines += [indent + name, *_as_table(value, indent + "  ")]
        else:
            lines.append(f"{indent}{name:<{width}}  {_spell(value)}")
    return "\n".join(lines)


def _as_table(rows: list[Summary], indent: str) -> list[str]:
    cells = [[name.replace("_", " ") for name in rows[0]]]
    cells += [list(map(_spell, row.values())) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def _spell(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_spell, value))
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    # A label or an id must not be able to steer the terminal.
    return text if text.isprintable() else repr(text)


def of_decompress(result: Summary) -> str:
    return as_lines({name: each for name, each in result.items() if name != "bad_packets"})


def of_transmit(result: Summary) -> str:
    titles = {
        "a_meter_day": "for one meter and day; airtime, instructions and energy are estimated",
        "by_radio": "estimated energy for one meter and day, with each radio",
    }
    shown = {titles.get(name, name): each for name, each in result.items() if name != "verdict"}
    facts = {name: each for name, each in shown.items() if not isinstance(each, list)}
    tables = {name: each for name, each in shown.items() if isinstance(each, list)}
    return "\n".join([as_lines(facts), as_lines(tables), result["verdict"]])


def of_complete(result: Summary) -> str:
    """The check's figures, each with its margin. Interpolation gets a table of its own."""
    rows = [
        {
            name: _with_margin(value, row.get(f"{name}_margin"))
            for name, value in row.items()
            if not name.endswith("_margin")
        }
        for row in result.get("check", [])
    ]
    peers = {"linear": "linear mae", "linear_rmse": "linear rmse", "spline": "spline mae"}
    tables = {
        "check, with 95% margins": [{n: row[n] for n in row if n not in peers} for row in rows],
        "interpolation of the same gaps": [
            {"gap": row["gap"]} | {title: row[n] for n, title in peers.items()} for row in rows
        ],
    }
    return as_lines(tables | {name: each for name, each in result.items() if name != "check"})


def _with_margin(value: object, margin: float | None) -> str:
    return _spell(value) if margin is None else f"{_spell(value)} +-{float(f'{margin:.2g}'):g}"


def of_classify(result: Summary) -> str:
    labels = [f"{label}: {count}" for label, count in result["labels"].items()]
    return as_lines(result | {"labels": labels})


def of_bitstream(result: Summary) -> str:
    shown = {}
    for name, value in result.items():
        if not name.endswith("_available"):
            most = result.get(f"{name}_available")
            shown[name] = value if most is None else f"{value} of {most}"
    return as_lines(shown)


def of_explore(result: Summary) -> str:
    """The fronts are long, so they are left to their tables."""
    hidden = "front", "default", "findings"
    rest = {name: each for name, each in result.items() if not name.endswith(hidden)}
    return "\n".join([as_lines(rest), *result["findings"]])


def of_reproduce(result: Summary) -> str:
    claims = (
        f"{each['verdict']}: {each['claim']}\n    paper: {each['paper']}\n    here:  {each['here']}"
        for each in result["claims"]
    )
    caution = ["With less than the usual training, these verdicts mean little."]
    return "\n".join([*claims, *caution * (result["effort"] < 1), f"report: {result['report']}"])


def of_demo(result: Summary) -> str:
    return _DEMO.format(**result, names=", ".join(result["classes"]))


_DEMO = """\
Measured on {windows} days of {meters} SimBench meters that training did not see:
  size       {bytes_a_frame:g} bytes a day of {readings_a_frame} readings, their total exact; \
{bytes_of_exact_frames:.0f} bytes with no loss
  error      RMSE {relative_rmse:.4f} of each day's range; in the same bytes, PCA gives \
{pca_relative_rmse:.4f} and plain quantization {plain_relative_rmse:.4f}
  accuracy   {accuracy:.1%} of days ({names}); always naming the commonest class gives \
{commonest_class_accuracy:.1%}
  verified   {frames_compared} frames equal in the reference, Brevitas, QONNX, C and the Verilog; \
{exact_frames_compared} exact frames in the Verilog
  hardware   {logic_cells} of {logic_cells_available} cells, \
{block_rams} of {block_rams_available} block RAMs, \
up to {max_mhz:.1f} MHz (placed and routed); {cycles_a_frame} cycles a sketch and \
{cycles_an_exact_reading} an exact reading (simulated)
Files:
  model      {model}
  archive    {archive}
  design     {design}
  bitstream  {bitstream}
  report     {report}"""
