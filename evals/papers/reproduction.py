"""The `reproduce` job."""

import importlib
import json
from pathlib import Path

from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import whole_file
from meterpress.evals.options import ReproduceOptions
from meterpress.evals.papers.claims import Record
from meterpress.evals.report.page import REPORT, Page
from meterpress.flows.train.inputs import Inputs
from meterpress.readings import sample
from meterpress.readings.formats.files import name_of

TITLES = {
    "sae": "Electric Load Data Compression and Classification Based on Deep Stacked Auto-Encoders",
    "bigru": "An improved deep learning algorithm in enabling load data classification for power "
    "system",
    "fs-ae": "Frequency Selective Auto-Encoder for Smart Meter Data Compression",
}


@takes(ReproduceOptions)
def reproduce(options: ReproduceOptions) -> Summary:
    """Run a paper's experiments, and write a report with a verdict on each of its claims.

    The report's tables are also written as results.json.

    Example:
        print(meterpress.reproduce("sae", "study", effort=0.1)["claims"])
    """
    paper, output, data, effort = options.paper, options.output, options.data, options.effort
    labels, label = options.labels, options.label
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
    readings = sample.READINGS if data is None else data
    inputs = Inputs(readings, options.reading, options.window, labels, label)
    record = Record(Page(f"meterpress reproduce {paper}"), effort)
    importlib.import_module(f"{__package__}.{paper.replace('-', '_')}").run(inputs, record)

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
