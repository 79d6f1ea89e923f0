"""What an editor and `help` show of the public functions, and that the commands match them."""

import inspect
import re
import sys
import tomllib
from pathlib import Path

import pytest

import meterpress
from meterpress.cli import build_parser, main
from meterpress.commands import COMMANDS

ROOT = Path(__file__).parent.parent
FUNCTIONS = [name for name in dir(meterpress) if name.islower()]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_shows_each_option_with_its_type_and_has_an_example(name):
    function = getattr(meterpress, name)
    signature = inspect.signature(function)
    for each in signature.parameters.values():
        assert each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        assert each.annotation is not each.empty
    assert f"meterpress.{name}(" in function.__doc__.partition("Example:")[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_the_options_of_its_function(name, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([name, "--help"])
    usage = capsys.readouterr().out.partition("\n\n")[2]
    flags = set(re.findall(r"^  (?:-\w(?: \S+)?, )?--([a-z-]+)", usage, re.MULTILINE))
    function = getattr(meterpress, f"{name}_to", None) or getattr(meterpress, name)
    names = [each.replace("_", "-") for each in inspect.signature(function).parameters]
    by_position = set() if name == "demo" else {names[0]}
    of_the_check = {"check", "plot"} if name == "complete" else set()
    assert flags - {"help", "json", *of_the_check} == set(names) - by_position


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stamps": "middle"}, "--stamps must be one of start, end, not 'middle'"),
        ({"partition": 5}, "--partition must be 1000 or more, not 5"),
    ],
)
def test_a_bad_value_is_refused_before_any_work(options, cause, tmp_path):
    with pytest.raises(meterpress.MeterpressError, match=cause):
        meterpress.convert("absent.csv", tmp_path / "out.csv", **options)


def test_a_misspelt_option_is_named():
    with pytest.raises(TypeError, match="time_zone"):
        meterpress.inspect("absent.csv", time_zone="UTC")


def test_a_command_names_the_package_that_a_light_install_lacks(monkeypatch, capsys, tmp_path):
    for name in ("clustering", "class_plots"):
        monkeypatch.delitem(sys.modules, f"meterpress.flows.analytics.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert main(["cluster", "absent.csv", "-o", str(tmp_path / "labels.csv")]) == 1
    assert "needs the package matplotlib," in capsys.readouterr().err


def test_the_light_install_is_a_part_of_the_whole():
    light = (ROOT / "requirements-light.txt").read_text().splitlines()[1:]
    assert light
    assert set(light) < set(PROJECT["project"]["dependencies"])


def test_the_wheel_has_every_package_and_no_benchmarks():
    settings = PROJECT["tool"]["setuptools"]
    found = {
        ".".join([name, *path.parent.relative_to(ROOT / folder).parts])
        for name, folder in settings["package-dir"].items()
        for path in (ROOT / folder).rglob("__init__.py")
    }
    assert set(settings["packages"]) == found
    assert not any("bench" in name for name in found)
