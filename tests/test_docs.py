import re
import shlex
from pathlib import Path

from meterpress.cli import build_parser

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL
    ):
        exec(block, names)
    assert len(names["labels"]) == 22
    assert len(names["payloads"]) == 5


def test_every_command_line_in_the_docs_parses():
    lines = [
        line
        for page in PAGES
        for line in re.findall(r"^    meterpress (.*)", page.read_text(), re.MULTILINE)
    ]
    assert len(lines) > 8
    for line in lines:
        build_parser().parse_args(shlex.split(line, comments=True))


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                    page,
                    anchor,
                )
