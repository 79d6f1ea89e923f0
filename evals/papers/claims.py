"""Collects a paper's claims for the report: each with its figure, ours and a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from meterpress.evals.report.page import Page, Row


@dataclass
class Record:
    """`effort` scales every training run."""

    page: Page
    effort: float
    claims: list[dict[str, str]] = field(default_factory=list)
    tables: dict[str, Any] = field(default_factory=dict)

    def steps(self, usual: int) -> int:
        return max(round(usual * self.effort), 10)

    def table(self, heading: str, text: str, rows: Sequence[Row]) -> None:
        self.page.section(heading, text)
        self.page.table(rows)
        self.tables[heading] = rows

    def compare(self, claim: str, figures: Iterable[str], holds: object) -> None:
        """`figures` are the paper's and ours."""
        paper, here = figures
        self.claim(claim, paper, here, holds)

    def claim(self, claim: str, paper: str, here: str, holds: object) -> None:
        """`holds` is None where this data cannot test it."""
        verdict = "not tested" if holds is None else "holds" if holds else "does not hold"
        self.claims.append({"verdict": verdict, "claim": claim, "paper": paper, "here": here})
