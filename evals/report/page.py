"""A page of headings, text, tables and pictures. All text is escaped."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape

import matplotlib
from matplotlib.figure import Figure

from meterpress.base.outputs import PathLike, whole_file

REPORT = "report.html"
Row = Mapping[str, object]

_TEMPLATE = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
       max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }}
h2 {{ margin-top: 2.5rem; border-bottom: 1px solid #ccd3dc; }}
img {{ max-width: 100%; }}
div {{ overflow-x: auto; margin: 1rem 0; }}
table {{ border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums;
        overflow-wrap: normal; }}
th, td {{ padding: .3rem .7rem; border-bottom: 1px solid #e2e7ed; text-align: left; }}
td.number {{ text-align: right; }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title, self._parts = title, list[str]()

    def section(self, heading: str, text: str = "") -> None:
        self._parts.append(f"<h2>{escape(heading)}</h2>")
        self.text(text)

    def text(self, text: str) -> None:
        if text:
            self._parts.append(f"<p>{escape(text)}</p>")

    def table(self, rows: Sequence[Row]) -> None:
        names = list(dict.fromkeys(name for row in rows for name in row))
        head = "".join(f"<th>{escape(name.replace('_', ' '))}</th>" for name in names)
        body = "".join(f"<tr>{''.join(_cell(row.get(n)) for n in names)}</tr>\n" for row in rows)
        self._parts.append(f"<div><table>\n<tr>{head}</tr>\n{body}</table></div>")

    def picture(self, figure: Figure, description: str) -> None:
        with matplotlib.rc_context({"svg.hashsalt": "meterpress"}):
            figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
        source = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
        self._parts.append(f'<p><img alt="{escape(description)}" src="{source}"></p>')

    def lead_with(self, other: Page) -> None:
        """Put the other page's content first, since a summary is written last."""
        self._parts = other._parts + self._parts

    def write(self, path: PathLike) -> str:
        text = _TEMPLATE.format(title=escape(self._title), body="\n".join(self._parts))
        with whole_file(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
        return str(path)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return f"<td>{'yes' if value else 'no'}</td>"
    if isinstance(value, int | float):
        text = f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"
        return f'<td class="number">{text}</td>'
    return f"<td>{escape('' if value is None else str(value))}</td>"
