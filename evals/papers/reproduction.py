"""The `reproduce` job."""

import importlib
import json
from pathlib import Path
from typing import Any

from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike, whole_file
from meterpress.evals.papers.claims import Record
from meterpress.evals.report.page import REPORT, Page
from meterpress.flows.train.job import Given
from meterpress.readings import sample
from meterpress.readings.formats.files import Source, name_of
from meterpress.readings.options import Reading

TITLES = {
    "sae": "Electric Load Data Compression and Classification Based on Deep Stacked Auto-Encoders",
    "bigru": "An improved deep learning algorithm in enabling load data classification for power "
    "system",
    "fs-ae": "Frequency Selective Auto-Encoder for Smart Meter Data Compression",
}


def reproduce(
    paper: str,
    output: PathLike,
    *,
    data: Source | None = None,
    labels: Source | None = None,
    label: str | None = None,
    window: int | None = None,
    effort: float = 1,
    **reading: Any,
) -> dict[str, Any]:
    """Write the report, and its tables as results.json."""
    if paper not in TITLES or not 0 < effort <= 100:
        raise MeterpressError(f"the paper is one of {', '.join(TITLES)}, and --effort is above 0")
    if paper == "fs-ae" and data is None:
        raise MeterpressError(
            "fs-ae needs high-rate readings, and the embedded sample has quarter hours; give "
            "--data with power sampled every 1 to 10 seconds, as in REFIT, ECO or DRED, which "
            "are public"
        )
    if labels is not None and paper != "sae":
        raise MeterpressError(f"{paper} has no use for --labels")
    source = "the embedded SimBench sample" if data is None else name_of(data)
    if data is None and labels is None and paper == "sae":
        labels, label = sample.LABELS, sample.LABEL
    given = Given(
        sample.READINGS if data is None else data, Reading(**reading), window, labels, label
    )
    record = Record(Page(f"meterpress reproduce {paper}"), effort)
    importlib.import_module(f"{__package__}.{paper.replace('-', '_')}").run(given, record)

    summary = Page("")
    summary.text(
        f'The claims of "{TITLES[paper]}", on {source}. The paper\'s own data differs, so a '
        "verdict is about this data alone. Errors and scores are on rows that were not trained on"
        + (f", after {effort:.0%} of the usual training." if effort != 1 else ".")
    )
    summary.table(record.claims)
    record.page.lead_with(summary)
    result = {"effort": effort, "claims": record.claims, "tables": record.tables}
    with whole_file(Path(output, "results.json")) as path:
        path.write_text(json.dumps(result, indent=2) + "\n")
    return result | {"report": record.page.write(Path(output, REPORT))}
