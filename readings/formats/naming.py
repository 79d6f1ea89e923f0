"""The id of a meter that only its file's name and folders tell."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

_SUFFIXES = re.compile(r"(?i)(\.(csv|tsv|txt|dat|snappy|parquet|pq|xls[xm]?|xml|gz|zip)(\.\d+)?)+$")
_YEAR, _TWO_DIGITS = r"(?:19|20)\d\d", r"[0-3]\d"
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_PERIOD = re.compile(
    rf"(?i)(?<![^\W_])(?:{_YEAR}[-_. ](?:[01]\d(?:[-_.]{_TWO_DIGITS})?|q[1-4])"
    rf"|(?:{_YEAR}[-_ ]?)?(?:{_MONTH})(?:[-_ ]?{_YEAR})?"
    r"|(?:year|month|day|date|dt)=[\d-]+)(?![^\W_])"
)
_DATE_IN_DIGITS = rf"{_YEAR}(?:[01]\d(?:{_TWO_DIGITS})?)?"
_DATED_FOLDERS = re.compile(rf"(?<![^/]){_DATE_IN_DIGITS}(?:/{_TWO_DIGITS}){{0,2}}(?![^/])")


def stem_of(name: str) -> str:
    return _SUFFIXES.sub("", name) or name


def undated(name: str) -> str:
    """Without the months and days that it names."""
    return _PERIOD.sub("", name).strip(" _-.")


def ids_of(paths: Sequence[PurePath], top: str) -> list[str]:
    """Each file's name, with its folders where another file has the same name.

    A folder or file that is named after a period tells no meters apart. `top` holds them all.
    """
    folders = ["/".join(map(stem_of, path.parts[:-1])) for path in paths]
    # A folder called 2011 is a meter's, if there is also one called 1002.
    numbers = {part for path in paths for part in path.parts[:-1] if re.fullmatch(r"\d{3,}", part)}
    if all(re.fullmatch(_DATE_IN_DIGITS, each) for each in numbers):
        folders = [_DATED_FOLDERS.sub("", each) for each in folders]
    folders = ["/".join(filter(None, map(undated, each.split("/")))) for each in folders]
    stems = [stem_of(path.name) for path in paths]
    homes = defaultdict(set)
    for stem, folder in zip(stems, folders, strict=True):
        homes[stem].add(folder)

    def id_of(stem: str, folder: str) -> str:
        if not undated(stem):
            return folder or top
        return f"{folder}/{stem}" if folder and len(homes[stem]) > 1 else stem

    return list(map(id_of, stems, folders, strict=True))
