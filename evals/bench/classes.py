"""Accuracy of the softmax on the sketch, on folds of whole meters, through the command line."""

import polars as pl

from meterpress.evals.bench.harness import Workspace, command, print_table


def report(space: Workspace) -> None:
    if space.labels is None:
        return
    labels = pl.read_csv(space.labels, infer_schema=False)
    readings = pl.read_parquet([space.train, space.test])
    seen, unseen, model, table = (
        space.folder / name
        for name in ("seen.parquet", "unseen.parquet", "fold.safetensors", "classes.parquet")
    )
    days: list[pl.DataFrame] = []
    meters: list[pl.DataFrame] = []
    for _, fold in labels.sort("fold").group_by("fold", maintain_order=True):
        in_fold = pl.col("meter").is_in(fold["meter"].to_list())
        readings.filter(~in_fold).write_parquet(seen)
        readings.filter(in_fold).write_parquet(unseen)
        command("train", seen, "-o", model, *space.label_options())
        for rows, options in ((days, []), (meters, ["--per-meter"])):
            command("classify", unseen, "--model", model, "-o", table, *options)
            rows.append(pl.read_parquet(table).join(fold, on="meter"))
    truth = pl.col(labels.columns[1])
    guesses = {
        "Softmax on the sketch": pl.col("label"),
        "Always the commonest class": truth.mode().first(),
    }
    print_table(
        "Share right, on meters that training did not see",
        (
            {"Method": method}
            | {
                name: f"{pl.concat(rows).select((guess == truth).mean()).item():.3f}"
                for name, rows in (("Days", days), ("Meters", meters))
            }
            for method, guess in guesses.items()
        ),
    )
