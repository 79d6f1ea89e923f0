"""The default search on the iCEBreaker."""

import shutil

from benchmarks.harness import Workspace, command, print_table


def report(space: Workspace) -> None:
    shutil.rmtree(folder := space.folder / "explore", ignore_errors=True)
    line = "explore", space.train, "--board", "icebreaker", "-o", folder, *space.label_options()
    result, seconds = command(*line)
    print_table(f"What `explore` built, in {seconds:.0f} s", result["confirmed"])
    print("", *result["findings"], sep="\n")
