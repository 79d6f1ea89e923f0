"""Run a paper's experiments, and say which of its claims hold on this data."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result
from meterpress.commands.shared import add_labels, add_output, add_reading_options, add_window


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paper", choices=["sae", "bigru", "fs-ae"])
    add("--data", metavar="DATA", help="readings (the embedded sample; fs-ae needs its own)")
    add_output(parser, "DIR", "where the report and its figures go")
    add_labels(parser)
    add("--effort", type=float, metavar="SHARE", help="of the usual training, for a quick look (1)")
    add_window(parser)
    add_reading_options(parser)


def run(**options: Any) -> Result:
    return meterpress.reproduce(**options)


def describe(result: Result) -> str:
    claims = (
        f"{each['verdict']}: {each['claim']}\n    paper: {each['paper']}\n    here:  {each['here']}"
        for each in result["claims"]
    )
    caution = ["With less than the usual training, these verdicts mean little."]
    return "\n".join([*claims, *caution * (result["effort"] < 1), f"report: {result['report']}"])
