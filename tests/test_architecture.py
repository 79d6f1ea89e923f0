import ast
import subprocess
import sys
from pathlib import Path

import pytest

import meterpress

ROOT = Path(__file__).parent.parent
ROWS = [
    "base",
    "readings",
    "algos",
    "quant",
    "codec",
    "rtl",
    "hls",
    "boards",
    "sim",
    "flows",
    "evals",
]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


@pytest.mark.parametrize("folder", ROWS)
def test_a_folder_imports_only_from_the_rows_above_it(folder):
    allowed = {f"meterpress.{name}" for name in ROWS[: ROWS.index(folder) + 1]}
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths
    for path in paths:
        ours = {
            ".".join(name.split(".")[:2])
            for name in imported_modules(path)
            if name.startswith("meterpress")
        }
        assert ours <= allowed, path


def modules_after(*commands):
    script = "import sys, contextlib\nfrom meterpress.cli import main\n"
    for command in commands:
        script += (
            f"with contextlib.suppress(SystemExit): assert main({list(map(str, command))}) == 0\n"
        )
    script += "print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_help_imports_no_heavy_library():
    assert not {"numpy", "polars", "torch", "amaranth"} & modules_after(["--help"])


def test_the_host_side_runs_without_torch(files, tmp_path):
    archive, model = tmp_path / "a.parquet", files / "model.safetensors"
    modules = modules_after(
        ["compress", files / "test.parquet", "--model", model, "--sketch", "-o", archive],
        ["decompress", archive, "-o", tmp_path / "b.parquet"],
        ["classify", archive, "-o", tmp_path / "c.csv"],
    )
    assert "polars" in modules
    assert not {"torch", "sklearn", "amaranth"} & modules


def test_every_public_name_resolves():
    assert all(callable(getattr(meterpress, name)) for name in dir(meterpress))
    with pytest.raises(AttributeError):
        meterpress.nothing  # noqa: B018
