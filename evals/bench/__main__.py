import argparse
import importlib
from pathlib import Path

from meterpress.evals.bench.harness import Workspace

PARTS = (
    "sketches",
    "exact",
    "classes",
    "speed",
    "fleet",
    "hardware",
    "engine",
    "finn",
    "backends",
    "qat",
    "gaps",
    "series",
    "ablation",
    "selective",
    "estimates",
)
# The parts that run unless --only names some. The others need data of a particular kind.
DAILY = PARTS.index("series")

parser = argparse.ArgumentParser(description="Print the benchmarks as Markdown tables.")
parser.add_argument(
    "data", nargs="?", type=Path, help="a folder with train.parquet and test.parquet"
)
parser.add_argument("--only", action="append", choices=PARTS)
parser.add_argument("-o", "--output", type=Path, default=Path("build/bench"))
options = parser.parse_args()
workspace = Workspace.prepare(options.data, options.output)
for part in options.only or PARTS[:DAILY]:
    importlib.import_module(f"{__package__}.{part}").report(workspace)
