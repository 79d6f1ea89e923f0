"""`--prefix`: other names for the C's files and symbols, so that a program can hold two models."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from meterpress.base.errors import MeterpressError
from meterpress.base.prefixes import PREFIX, check_prefix

Files = Mapping[str, str | bytes]
"""Each file's contents by its name. Text is C."""

# A name in C, or a file's. A line that starts with a string holds class names, which are data.
_TOKEN = re.compile(r'^ *".*|\b[A-Za-z0-9_]+(?:\.(?:c|h|bin)\b)?', re.MULTILINE)
_OURS = re.compile(rf"{PREFIX}[_.]|{PREFIX.upper()}_")
# NAME.h would hide one of these from a build that has the folder on its include path.
_SYSTEM_HEADERS = frozenset(
    """assert complex ctype errno features fenv float inttypes iso646 limits locale math setjmp
    signal stdalign stdarg stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn
    string strings tgmath threads time uchar wchar wctype""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Prefix:
    prefix: str = PREFIX
    """Takes the place of `meterpress` in names, and in capitals that of `METERPRESS`."""

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
        if self.prefix.lower() in _SYSTEM_HEADERS:
            raise MeterpressError(
                f"--prefix {self.prefix} would hide the system's {self.prefix.lower()}.h; "
                "choose another"
            )

    def renaming(self, usual: Files) -> Renaming:
        """Between the names in these files, as they are without a prefix, and those with it."""
        texts = [*usual, *(each for each in usual.values() if isinstance(each, str))]
        tokens = {token for text in texts for token in _TOKEN.findall(text)}
        pairs = {old: new for old in tokens if (new := self._name(old)) != old}
        if taken := tokens.intersection(pairs.values()):
            raise MeterpressError(
                f"--prefix {self.prefix} would give a second {min(taken)}; choose another"
            )
        return Renaming(pairs | {new: old for old, new in pairs.items()})

    def _name(self, usual: str) -> str:
        if not _OURS.match(usual):
            return usual
        start = self.prefix if usual.startswith(PREFIX) else self.prefix.upper()
        return start + usual[len(PREFIX) :]


@dataclass(frozen=True)
class Renaming:
    """Swaps each name with its partner, so it is its own inverse, and keeps what any C means."""

    partners: Mapping[str, str]

    def text(self, text: str) -> str:
        return _TOKEN.sub(lambda token: self.partners.get(token[0], token[0]), text)

    def files(self, files: Files) -> Files:
        return {
            self.text(name): self.text(contents) if isinstance(contents, str) else contents
            for name, contents in files.items()
        }
