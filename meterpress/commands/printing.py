"""A command's result as text for a terminal."""

from typing import Any

Result = dict[str, Any]

_MOST_EXAMPLES = 3


def account_lines(account: Result) -> str:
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


def as_lines(result: Result, indent: str = "") -> str:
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


def _as_table(rows: list[Result], indent: str) -> list[str]:
    cells = [[name.replace("_", " ") for name in rows[0]]]
    cells += [list(map(_spell, row.values())) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _spell(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_spell, value))
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    # A label or an id must not be able to steer the terminal.
    return text if text.isprintable() else repr(text)
