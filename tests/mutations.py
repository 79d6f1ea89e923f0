"""Faults put into a design's folder, to test that `verify` finds them."""

import re

import pytest

import meterpress


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count
    path.write_text(text)


def spoil_each_file(model, folder, target="rtl", but=(), **options):
    """Each must fail by its name when it is junk, empty or deleted. Returns their names."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name not in but]
    paths = [path for path in paths if "__pycache__" not in path.parts]
    for path in paths:
        original = path.read_bytes()
        for content in (b"junk \xff\n", b"", None):
            path.unlink() if content is None else path.write_bytes(content)
            with pytest.raises(meterpress.Mismatch, match=re.escape(path.name)):
                meterpress.verify(model, target=target, design=folder, **options)
        path.write_bytes(original)
    return {path.name for path in paths}
