import argparse
import importlib
from pathlib import Path

from benchmarks.harness import Workspace

# What the docs' figures come from: the parts that run on each public data set.
PLAN = {
    "swiss": "sketches exact packets archives classes speed fleet hardware dma engine finn "
    "backends qat gaps search estimates",
    "london": "sketches exact packets archives gaps",
    "uci-hourly": "gaps ablation",
    "refit": "exact archives selective",
    "campus": "archives gaps",
    "eco-plugs": "selective",
    "tracebase": "series",
    "ucr": "series",
}
PARTS = list(dict.fromkeys(" ".join(PLAN.values()).split()))

parser = argparse.ArgumentParser(description="Print the benchmarks as Markdown tables.")
parser.add_argument("data", nargs="?", type=Path, help="a data set's folder, or a folder of them")
parser.add_argument("--only", action="append", choices=PARTS)
parser.add_argument("-o", "--output", type=Path, default=Path("build/bench"))
options = parser.parse_args()

runs = [
    (
        options.data,
        options.only or PLAN.get(options.data and options.data.name, PLAN["swiss"]).split(),
    )
]
if options.data and (known := [name for name in PLAN if (options.data / name).is_dir()]):
    chosen = options.only or PARTS
    runs = [(options.data / n, [part for part in PLAN[n].split() if part in chosen]) for n in known]
for data, parts in (run for run in runs if run[1]):
    print(f"\n# {data or 'The embedded sample'}")
    workspace = Workspace.prepare(data, options.output / (data.name if data else "sample"))
    for part in parts:
        importlib.import_module(f"{__package__}.{part}").report(workspace)
